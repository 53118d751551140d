"""What requests and limits do: QoS, totals, cgroup values, drift and eviction. No I/O."""
