"""A workload's history pod by pod: its revisions, its values, and what changed when."""
