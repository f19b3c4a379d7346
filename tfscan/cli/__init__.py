"""The command line: each command reads its options, makes one library call and prints the results."""
