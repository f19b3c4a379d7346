"""Interpret models: in silico mutagenesis, the motif that it reveals, and flanks for stand-alone sequences."""
