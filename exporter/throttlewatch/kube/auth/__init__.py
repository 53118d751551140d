"""Kubeconfigs and logins, as kubectl has them."""
