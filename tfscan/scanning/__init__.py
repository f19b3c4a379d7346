"""From a genome or sequences to scores, tracks and sites."""
