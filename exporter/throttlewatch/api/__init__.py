"""The daemon's JSON: one schema, its builder and its clients."""
