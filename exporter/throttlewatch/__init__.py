"""Shows which Kubernetes pods are throttled by their CPU limits, why, and which value ends it."""

__version__ = "0.2.0"
