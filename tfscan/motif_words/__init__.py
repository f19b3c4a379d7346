"""The second paper's view of DNA: motif matches as words, windows as sentences, and word2vec vectors."""
