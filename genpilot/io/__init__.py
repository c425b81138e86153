"""Catalogs in, and the output folder."""
