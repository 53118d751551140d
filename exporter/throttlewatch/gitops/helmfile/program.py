"""Runs helmfile, so that it pulls no chart."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from throttlewatch.gitops.helm.values import Values, list_at
from throttlewatch.gitops.unit import text_at
from throttlewatch.manifests.build import run
from throttlewatch.manifests.source import BuildOptions, values_in
from throttlewatch.manifests.yamltext import split

_STATE_FILE = re.compile(r"^#\s+Source: (.+)$", re.MULTILINE)


class Built(NamedTuple):
    """One release in one environment."""

    environment: str
    file: str  # that declares it
    state: Values  # all of that file, rendered
    entry: Values  # with the names of its values files
    filled: Values  # with their contents instead

    @property
    def name(self) -> str:
        own = (text_at(self.entry, key) for key in ("namespace", "name"))
        return "/".join(filter(None, (self.environment, *own)))

    def beside(self, path: str) -> str:
        return beside(self.file, path)


def beside(file: str, path: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(file), path))


def releases_of(path: str, environment: str, options: BuildOptions) -> list[Built]:
    """Those that it installs. Raises SourceError."""

    def helmfile(*words: str) -> str:
        command = ["helmfile", *words, f"--file={os.path.abspath(path)}", "--skip-deps"]
        command += [f"--environment={environment}", "--allow-no-matching-release", "--quiet"]
        command.append(f"--helm-binary={shutil.which('helm') or 'helm'}")
        more = {} if options.allow_remote else {"HELMFILE_DISABLE_INSECURE_FEATURES": "true"}
        return run(command, path, options, more)

    listed = json.loads(helmfile("list", "--skip-charts", "--output=json") or "[]") or ()
    wanted = {(e["namespace"], e["name"]) for e in listed if e["enabled"] and e["installed"]}
    if not wanted:
        return []
    # With a chart in place of the releases' own, it pulls none from an OCI registry.
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "Chart.yaml").write_text("{apiVersion: v2, name: none, version: 0.0.0}")
        named = helmfile("build", f"--chart={empty}")
        filled = helmfile("build", f"--chart={empty}", "--embed-values")
    entries = {key: entry for key, _, _, entry in _entries(named, path)}
    return [
        Built(environment, file, state, entries[key], own)
        for key, file, state, own in _entries(filled, path)
        if key in wanted and key in entries
    ]


def _entries(output: str, path: str) -> Iterator[tuple[tuple[str, str], str, Values, Values]]:
    for part, _ in split(output):
        named = _STATE_FILE.search(part)
        for state in values_in(part, path):
            # Where `filepath` is absolute, the comment has the working directory before it.
            file = text_at(state, "filepath")
            file = file if os.path.isabs(file) or not named else named[1]
            for each in list_at(state, "releases"):
                key = text_at(each, "namespace"), text_at(each, "name")
                yield key, os.path.abspath(file), state, each
