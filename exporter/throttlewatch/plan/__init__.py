"""From the history of a fleet to changes that can be merged."""
