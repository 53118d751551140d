"""What the commands cost on a fleet. docs/fleet.md has the method and the figures."""
