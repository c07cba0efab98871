"""All that needs PyTorch: the source of the nets, their training and their export."""

import os

# Read when PyTorch loads. By default its threads spin while they wait, and beside a daemon they starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
