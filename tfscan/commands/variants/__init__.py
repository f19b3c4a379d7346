"""What each allele of a VCF or a table does to binding."""
