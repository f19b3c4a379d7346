"""A score for each of many separate sequences."""
