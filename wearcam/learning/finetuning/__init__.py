"""All that needs PyTorch: the source of the nets, their training and their export."""
