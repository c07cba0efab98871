"""Turns noisy scores for each frame into few, final changes of state (HandCam 3.4 and 3.5)."""
