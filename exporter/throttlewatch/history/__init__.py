"""What Prometheus knows of a workload."""
