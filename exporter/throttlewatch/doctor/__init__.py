"""Checks an installation, from the DaemonSet to Alertmanager. It only reads."""
