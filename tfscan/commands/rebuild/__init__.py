"""The bundled library, from other data."""
