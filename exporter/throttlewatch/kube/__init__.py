"""API objects and log links to typed pods."""
