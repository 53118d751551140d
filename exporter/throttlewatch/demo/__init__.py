"""Three workloads under real quotas, or a recording of them."""
