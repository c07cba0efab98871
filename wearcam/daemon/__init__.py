"""Wires capture, the pipeline and the bus into a running program."""
