"""Generates the Grafana dashboards. See CONTRIBUTING.md."""
