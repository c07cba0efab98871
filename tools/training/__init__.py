"""Builds the default model from rendered and real pictures."""
