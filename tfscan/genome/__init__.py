"""Read FASTA and 2bit, index and cache genomes, and match chromosome names."""
