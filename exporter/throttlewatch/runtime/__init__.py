"""Supervised loops, logs, and what HTTP clients share: TLS, proxies, logins and replies."""
