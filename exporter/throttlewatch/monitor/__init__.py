"""The daemon's only mutable state. Monitor.observe writes it, and Monitor.snapshot reads it."""
