"""The user's files as they are deployed, and changes as edits of them.

`tree.Tree` finds the units: files, kustomizations and Helm releases. `flux`, `argo`, `appset` and
`helmfile` tell which units an object declares. A unit edits its own files, or passes a change up
to the object that declares it. `repository.Repository` hands out the changes.
"""
