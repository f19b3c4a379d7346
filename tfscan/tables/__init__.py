"""Read tables: peaks and regions in the layouts of many programs, and sheets of experiments."""
