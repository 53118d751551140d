"""Alert state, and its delivery to Alertmanager and as Events."""
