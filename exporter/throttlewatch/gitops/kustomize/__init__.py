"""Kustomizations, with what Flux or Argo CD adds to them, and edits of both."""
