"""Kubernetes objects, reduced to what we use."""
