"""Recordings and their labels."""
