"""Injects faults into a running daemon, and soaks the core and the recorder."""
