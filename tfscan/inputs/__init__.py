"""Open users' input, whether it is a file, a pipe, or a string or DataFrame in Python."""
