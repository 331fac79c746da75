"""Segments, which are the truth, and the catalog, which indexes them."""
