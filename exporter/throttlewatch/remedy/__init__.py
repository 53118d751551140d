"""What to change in a workload. Start at recommend.py, which is the one decision. No I/O."""
