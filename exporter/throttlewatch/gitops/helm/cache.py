"""Charts from repositories and registries: those in Helm's cache, and with --pull the others."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from throttlewatch.gitops.helm.chart import name_and_version
from throttlewatch.manifests.build import run
from throttlewatch.manifests.source import BuildOptions, SourceError

EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")
_URL = re.compile(r"(https?|oci)://[^\s$]+")


class Wanted(NamedTuple):
    """A chart as the files name it."""

    name: str
    version: str = ""  # or a range
    url: str = ""  # of its repository, or of the registry's folder that holds it
    path: str | None = None  # where it is among the files
    digest: str = ""
    plain_http: bool = False
    is_name_known: bool = True

    @property
    def is_exact(self) -> bool:
        return bool(EXACT_VERSION.fullmatch(self.version))

    @property
    def can_be_pulled(self) -> bool:
        return bool(_URL.fullmatch(self.url))

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()


class Cache:
    """What --pull fetches is kept by its address, in a folder of its own in Helm's cache."""

    def __init__(self, options: BuildOptions, may_pull: bool) -> None:
        self._options, self._may_pull = options, may_pull
        self._pulled: dict[Wanted, str | SourceError] = {}
        self._updated: set[str] = set()

    def archive(self, wanted: Wanted, file: str) -> str | None:
        """Raises SourceError about that file if a pull fails."""
        if not (shutil.which("helm") and wanted.can_be_pulled):
            return None
        address = "\n".join([wanted.url.rstrip("/"), wanted.name, wanted.version, wanted.digest])
        name = f"{hashlib.sha256(address.encode()).hexdigest()[:32]}.tgz"
        kept = Path(self._folders["HELM_CACHE_HOME"], "throttlewatch", name)
        # What a range means changes with each release, so --pull asks again.
        if kept.is_file() and (wanted.is_exact or wanted.digest or not self._may_pull):
            return str(kept)
        if not self._may_pull:
            return self._helms_own(wanted)
        if wanted not in self._pulled:
            try:
                self._pulled[wanted] = self._pull(wanted, kept, file)
            except SourceError as error:
                self._pulled[wanted] = error
        if isinstance(outcome := self._pulled[wanted], SourceError):
            raise SourceError(file, f"{wanted} cannot be pulled: {outcome.cause}")
        return outcome

    def _helms_own(self, wanted: Wanted) -> str | None:
        """Helm does not note where an archive came from, so namesakes leave it open."""
        alike = self._archives.get((wanted.name, wanted.version.lstrip("v")), {})
        return next(iter(alike.values())) if len(alike) == 1 else None

    @cached_property
    def _archives(self) -> dict[tuple[str, str], dict[str, str]]:
        """By name and version, and then by digest."""
        found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for key, pattern in ("HELM_REPOSITORY_CACHE", "*.tgz"), ("HELM_CONTENT_CACHE", "*/*.chart"):
            for path in Path(self._folders[key]).glob(pattern) if key in self._folders else ():
                with contextlib.suppress(OSError, SourceError):
                    name, version = name_and_version(data := path.read_bytes(), str(path))
                    found[name, version.lstrip("v")][hashlib.sha256(data).hexdigest()] = str(path)
        return found

    @cached_property
    def _folders(self) -> dict[str, str]:
        return dict(re.findall(r'(\w+)="(.*)"', run(["helm", "env"], "helm", self._options)))

    def _pull(self, wanted: Wanted, kept: Path, file: str) -> str:
        options = [f"--version={wanted.version}"] if wanted.version and not wanted.digest else []
        options += ["--plain-http"] * wanted.plain_http
        if wanted.url.startswith("oci://"):
            digest = f"@{wanted.digest}" if wanted.digest else ""
            chart = f"{wanted.url.rstrip('/')}/{wanted.name}{digest}"
        elif alias := self._alias_of(wanted.url, file):  # only then does helm use its login
            chart = f"{alias}/{wanted.name}"
        else:
            chart, options = wanted.name, [*options, f"--repo={wanted.url}"]
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                command = ["helm", "pull", f"--destination={folder}", *options, "--", chart]
                run(command, file, self._options)
                os.replace(next(Path(folder).iterdir()), kept)
        except OSError as error:
            raise SourceError(file, f"cannot write to {kept.parent}: {error.strerror}") from None
        return str(kept)

    def _alias_of(self, url: str, file: str) -> str | None:
        try:
            added = json.loads(run(["helm", "repo", "list", "--output=json"], file, self._options))
        except (SourceError, ValueError):  # it has none
            return None
        alias = next((e["name"] for e in added if e["url"].rstrip("/") == url.rstrip("/")), None)
        if alias and alias not in self._updated:
            run(["helm", "repo", "update", "--", alias], file, self._options)
            self._updated.add(alias)
        return str(alias) if alias else None
