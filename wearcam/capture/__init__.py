"""Cameras and files in, ticks out: a thread for each source, and pairing by capture time."""
