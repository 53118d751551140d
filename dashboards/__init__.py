"""Generates the Grafana dashboards. See docs/dashboards.md."""
