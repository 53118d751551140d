"""What the commands cost on a fleet. docs/cost.md has the method and the figures."""
