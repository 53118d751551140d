"""Finds what would stop a change from rolling out. It only reads."""
