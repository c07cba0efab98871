"""Measures every accuracy figure in docs/accuracy.md."""
