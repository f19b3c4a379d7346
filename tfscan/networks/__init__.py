"""Each architecture's config, and its plain PyTorch definition, which every fast path is tested against."""
