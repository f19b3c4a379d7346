"""Read genetic variants, place their alleles in the genome, score their effects and compute p-values."""
