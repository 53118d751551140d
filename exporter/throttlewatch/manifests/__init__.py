"""Manifests as a repository keeps them: plain files, kustomizations and charts.

`find.find_sources` lists the sources under some paths, `build.read_each` gives their objects as
they were parsed, and `read.model_of` checks one against its model.
"""
