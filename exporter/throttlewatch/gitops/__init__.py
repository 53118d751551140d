"""Changes as edits of the user's own files: manifests, Kustomize patches and Helm values."""
