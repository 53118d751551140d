"""Helm releases: their charts, their values, and edits of those."""
