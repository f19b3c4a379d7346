"""What every other package uses: DNA, interval arithmetic, errors, threads, progress bars and numba's set-up."""
