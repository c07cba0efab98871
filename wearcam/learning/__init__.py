"""Scoring, and the PyTorch source of the nets."""
