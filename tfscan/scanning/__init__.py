"""From a genome's scores to its tracks and sites."""
