"""The daemon's JSON, and the sentences about a pod."""
