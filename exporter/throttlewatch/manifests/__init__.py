"""Manifests as a repository keeps them: plain files, kustomizations and charts.

`find.find_sources` lists the sources under some paths, `build.build` gives the text of one, and
`objects.objects_of` gives that text's objects, each with the file and line where it was written.
"""
