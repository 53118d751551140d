"""What commands read from afar: the cluster, its daemons and Prometheus. It changes nothing."""
