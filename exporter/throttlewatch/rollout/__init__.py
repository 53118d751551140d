"""The model of admission, scheduling and rollouts."""
