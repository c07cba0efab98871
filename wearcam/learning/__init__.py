"""Scoring models, fitting them to a rig, and finding object categories."""
