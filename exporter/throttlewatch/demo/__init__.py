"""Three workloads under real CPU limits, or a recording of them."""
