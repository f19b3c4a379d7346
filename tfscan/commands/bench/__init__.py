"""How fast this machine scans."""
