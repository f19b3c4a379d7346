"""What a model is: its plain PyTorch definition, its card and its file."""
