"""Write results: safely under their final names, and as tracks, tables, figures and pages."""
