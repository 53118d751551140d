"""Shows which Kubernetes pods their CPU limits hold back, why, and which value ends it."""

__version__ = "0.1.0"
