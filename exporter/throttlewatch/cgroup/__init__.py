"""Kernel files to typed readings. cgroup v1 and v2 differ only inside this package."""
