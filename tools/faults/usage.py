"""What a process holds that must not grow."""

import psutil


def usage(process: psutil.Process) -> dict[str, float]:
    # Mapped files are left out: the kernel drops their pages when it likes, which would hide a leak.
    memory = process.memory_info()
    return {
        "memory, MB": (memory.rss - memory.shared) / 1e6,
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
    }
