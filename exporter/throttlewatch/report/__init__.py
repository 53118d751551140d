"""What was throttled, and what became of each change."""
