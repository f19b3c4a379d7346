"""A trained model: its card and file, its factor's names and own motif, and the bundled library."""
