"""Measurements on the real kernel. Each module with a `main` runs as `python -m`."""
