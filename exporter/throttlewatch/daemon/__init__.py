"""The daemon: what it serves and what it sends."""
