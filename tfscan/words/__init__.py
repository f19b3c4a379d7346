"""DNA as sentences whose words are motif matches."""
