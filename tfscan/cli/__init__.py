"""Options in, one library call, results out."""
