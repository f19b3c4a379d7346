"""Open chromatin: ATAC-seq or DNase-seq peaks, a window's accessibility, and checks. `training` fits heads to it."""
