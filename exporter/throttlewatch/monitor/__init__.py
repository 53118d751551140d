"""Joins readings to pods and publishes snapshots."""
