"""A change as something to paste. Nothing here runs it."""
