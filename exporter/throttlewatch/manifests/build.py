"""The objects of a source: read, built with kustomize, or rendered with helm."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from throttlewatch.manifests.documents import Parsed, manifests_in
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.origins import from_helm, from_kustomize
from throttlewatch.manifests.references import inputs_of, references
from throttlewatch.manifests.source import BuildOptions, Source, SourceError
from throttlewatch.text import decode

TIMEOUT_SECONDS = 120
_BUILDS_AT_ONCE = 4
_LONGEST_MESSAGE = 600
# kustomize quotes whole patches and literals in its errors, and they may be a Secret's.
_SECRETS = (
    (re.compile(r"`[^`]*\n[^`]*`"), "`...`"),
    (re.compile(r"(literal sources|patch:) .*", re.DOTALL), r"\1 ..."),
    (re.compile(r"(?<=://)[^/\s]*@"), ""),
    (re.compile(r"([?&](?!ref=|version=)[\w-]+=)[^&\s'\"]+"), r"\1..."),
)


class _ExitError(SourceError):
    pass


def read_each(
    sources: Sequence[Source], options: BuildOptions, files: Files
) -> Iterator[tuple[Source, Parsed | SourceError]]:
    """Programs run side by side, while files are parsed one at a time. It writes nothing."""

    def read(source: Source) -> Parsed | SourceError:
        try:
            if source.kind == "chart":
                return from_helm(helm_template(source, options), source, files)
            if source.kind == "kustomization":
                return kustomize(source, options, files)
            if source.kind == "component":  # it cannot be built alone
                return []
            return manifests_in(files.text(source.path), source.file)
        except SourceError as error:
            return error

    pool = ThreadPoolExecutor(_BUILDS_AT_ONCE)
    try:
        slow = {s: pool.submit(read, s) for s in sources if s.kind in ("kustomization", "chart")}
        for source in sources:
            yield source, slow.pop(source).result() if source in slow else read(source)
    finally:
        pool.shutdown(cancel_futures=True)


def kustomize(source: Source, options: BuildOptions, files: Files) -> Parsed:
    """Raises SourceError."""
    _refuse_what_was_not_asked_for(source, options, files)
    inputs_of(source.path, files)  # before kustomize does, so that a later save shows as a change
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
        return from_kustomize(_run([*command, around], source, options), source, around, files)
    # Alone, an old version can build it too, and an error does not name the temporary folder.
    return from_kustomize(_run([*command, folder], source, options), source, folder, files)


def _refuse_what_was_not_asked_for(source: Source, options: BuildOptions, files: Files) -> None:
    found = references(source.path, files)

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
