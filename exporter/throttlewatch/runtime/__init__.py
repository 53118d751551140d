"""Supervised loops, backoff, TLS and logs."""
