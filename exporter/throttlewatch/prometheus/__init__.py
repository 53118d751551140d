"""The one client of Prometheus and its relatives."""
