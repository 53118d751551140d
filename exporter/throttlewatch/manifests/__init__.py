"""Manifests as a repository keeps them: plain files, kustomizations and charts.

`find.find_sources` lists the sources under some paths, `build` runs kustomize and helm, and
`read.model_of` checks an object against its model. `gitops.tree` puts them together.
"""
