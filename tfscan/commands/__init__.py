"""The commands, each a module or a package. No command imports another."""
