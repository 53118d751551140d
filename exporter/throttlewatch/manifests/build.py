"""The text of a source: read, built with kustomize, or rendered with helm."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import References, kustomization_in, references
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.text import decode

TIMEOUT_SECONDS = 120
_LONGEST_MESSAGE = 600
# kustomize quotes whole patches and literals in its errors, and they may be a Secret's.
_SECRETS = (
    (re.compile(r"`[^`]*\n[^`]*`"), "`...`"),
    (re.compile(r"(literal sources|patch:) .*", re.DOTALL), r"\1 ..."),
    (re.compile(r"(?<=://)[^/\s]*@"), ""),
    (re.compile(r"([?&](?!ref=|version=)[\w-]+=)[^&\s'\"]+"), r"\1..."),
)


class Built(NamedTuple):
    """A source's manifests as text."""

    source: Source
    text: str
    origin_folder: str | None = None  # that the paths in kustomize's origin annotations start from


class _ExitError(SourceError):
    pass


def build(source: Source, options: BuildOptions, files: Files) -> Built:
    """Raises SourceError. It writes nothing to the source, and may be called from threads."""
    if source.kind == "chart":
        return Built(source, helm_template(source, options))
    if source.kind in ("kustomization", "component"):
        return _kustomize(source, options, files)
    return Built(source, files.text(source.path))


def _kustomize(source: Source, options: BuildOptions, files: Files) -> Built:
    found = references(source.path, files)
    _refuse_what_was_not_asked_for(source, options, found)
    # Read before kustomize does, so that what is saved later shows as a change.
    for path in found.local:
        if os.path.isfile(path):
            files.read(path)
        elif not kustomization_in(path):
            files.tree(path)
    if shutil.which("kustomize"):
        command = ["kustomize", "build", *options.kustomize_arguments]
    elif shutil.which("kubectl"):
        command = ["kubectl", "kustomize", *options.kustomize_arguments]
    else:
        cause = "it must be built, and neither kustomize nor kubectl is on PATH; install one"
        raise SourceError(source.file, cause)
    folder = os.path.realpath(source.path)
    # A kustomization around it asks for each object's file, and leaves the user's own as it is.
    with tempfile.TemporaryDirectory() as temporary, contextlib.suppress(_ExitError):
        around = os.path.realpath(temporary)
        content = {
            "resources": [os.path.relpath(folder, around)],
            "buildMetadata": ["originAnnotations"],
        }
        Path(around, "kustomization.yaml").write_text(json.dumps(content))
        return Built(source, _run([*command, around], source, options), around)
    # Alone, an old version can build it too, and an error does not name the temporary folder.
    return Built(source, _run([*command, folder], source, options), folder)


def _refuse_what_was_not_asked_for(
    source: Source, options: BuildOptions, found: References
) -> None:
    def which(file: str) -> str:
        return "it" if os.path.samefile(file, source.file) else file

    for fault in found.faults:
        if fault.file == source.file:
            raise fault
        raise SourceError(source.file, f"it cannot be built: {fault}")
    if found.remote and not options.allow_remote:
        file, what = found.remote[0]
        cause = f"{which(file)} would fetch {_without_secrets(what)}; allow it with --allow-remote"
        raise SourceError(source.file, cause)
    asked = any(each.startswith("--enable-helm") for each in options.kustomize_arguments)
    if found.inflating and not asked:
        cause = "has helmCharts, which runs helm and may download them"
        fix = "allow it with --kustomize-arg=--enable-helm"
        raise SourceError(source.file, f"{which(found.inflating[0])} {cause}; {fix}")


def helm_template(source: Source, options: BuildOptions) -> str:
    if not shutil.which("helm"):
        raise SourceError(source.file, "it must be rendered, and helm is not on PATH; install it")
    chart = Path(source.path).absolute()
    command = ["helm", "template", str(chart), f"--namespace={options.namespace}"]
    for file in options.values:  # helm reads the option as a line of CSV
        command.append('--values="{}"'.format(os.path.abspath(file).replace('"', '""')))
    # A schema's $ref is downloaded, and an archive may hold a schema.
    schemas = (path for name in ("values.schema.json", "*.tgz") for path in chart.rglob(name))
    if not options.allow_remote and (chart.is_file() or any(schemas)):
        command.append("--skip-schema-validation")
    return _run([*command, *options.helm_arguments], source, options)


def _run(command: Sequence[str], source: Source, options: BuildOptions) -> str:
    # No cluster is asked, and no kuberc adds options that the user did not give here.
    environment = {**os.environ, "KUBECONFIG": os.devnull, "KUBERC": "off"}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    if not options.allow_remote:
        environment["GIT_ALLOW_PROTOCOL"] = "none"
    name = " ".join(command[:2])
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SourceError(source.file, f"'{name}' did not end in {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise SourceError(source.file, f"cannot run '{name}': {error.strerror}") from None
    if done.returncode:
        said = _shortened(decode(done.stderr)) or f"status {done.returncode}"
        raise _ExitError(source.file, f"'{name}' failed: {said}")
    return decode(done.stdout)


def _shortened(errors: str) -> str:
    """Without warnings. The cause is at the end of a long chain."""
    lines = (line for line in errors.splitlines() if not line.startswith("# Warning"))
    text = " ".join(_without_secrets("\n".join(lines)).split())
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}"


def _without_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text
