"""Computation without I/O."""
