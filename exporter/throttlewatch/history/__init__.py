"""Queries to Prometheus."""
