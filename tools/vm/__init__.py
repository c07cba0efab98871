"""The service on a real kernel, with real systemd and udev, in QEMU."""
