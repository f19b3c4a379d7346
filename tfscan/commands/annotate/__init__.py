"""Which factors bind each of a set of peaks."""
