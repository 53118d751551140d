"""Runs kustomize, helm and the like, which fetch nothing unless the user has asked for it."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.references import References, contents_at, references
from throttlewatch.manifests.source import BuildOptions, Capabilities, Source, SourceError
from throttlewatch.text import decode

TIMEOUT_SECONDS = 120
KEDA = ("keda.sh/v1alpha1", "keda.sh/v1alpha1/ScaledObject")
# Without a cluster. An autoscaler that a chart leaves out would be missed, and some charts fail
# without the Prometheus Operator.
USUAL_APIS = ("autoscaling/v2/HorizontalPodAutoscaler", "monitoring.coreos.com/v1", *KEDA)
_APIS_IN_AN_ARGUMENT = 200
_LONGEST_MESSAGE = 600
# kustomize quotes whole patches and literals in its errors, and they may be a Secret's.
_SECRETS = (
    (re.compile(r"`[^`]*\n[^`]*`"), "`...`"),
    (re.compile(r"(literal sources|patch:) .*", re.DOTALL), r"\1 ..."),
    (re.compile(r"(?<=://)[^/\s]*@"), ""),
    (re.compile(r"([?&](?!ref=|version=)[\w-]+=)[^&\s'\"]+"), r"\1..."),
)


def kustomize(source: Source, options: BuildOptions, files: Files) -> str:
    """Raises SourceError."""
    found = references(source.path, files)
    _refuse_what_was_not_asked_for(source, options, found)
    contents_at(found.local, files)  # before kustomize does, so that a later save shows as a change
    if shutil.which("kustomize"):
        command = ["kustomize", "build", *options.kustomize_arguments]
    elif shutil.which("kubectl"):
        command = ["kubectl", "kustomize", *options.kustomize_arguments]
    else:
        cause = "it must be built, and neither kustomize nor kubectl is on PATH; install one"
        raise SourceError(source.file, cause)
    return run([*command, os.path.realpath(source.path)], source.file, options)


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
        cause = f"{which(file)} would fetch {without_secrets(what)}; allow it with --allow-remote"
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
    version, apis = capabilities(options)
    if version:
        command.append(f"--kube-version={version}")
    for start in range(0, len(apis), _APIS_IN_AN_ARGUMENT):
        command.append(f"--api-versions={','.join(apis[start : start + _APIS_IN_AN_ARGUMENT])}")
    return run([*command, *options.helm_arguments], source.file, options)


def capabilities(options: BuildOptions) -> Capabilities:
    if any(each.startswith(("--api-versions", "-a")) for each in options.helm_arguments):
        return options.capabilities or Capabilities("", ())
    return options.capabilities or Capabilities("", USUAL_APIS)


def run(
    command: Sequence[str], file: str, options: BuildOptions, more: Mapping[str, str] | None = None
) -> str:
    """`more` is for its environment. Raises SourceError about that file."""
    # No cluster is asked, and no kuberc adds options that the user did not give here.
    environment = {**os.environ, "KUBECONFIG": os.devnull, "KUBERC": "off", **(more or {})}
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
        raise SourceError(file, f"'{name}' did not end in {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise SourceError(file, f"cannot run '{name}': {error.strerror}") from None
    if done.returncode:
        said = _shortened(decode(done.stderr)) or f"status {done.returncode}"
        raise SourceError(file, f"'{name}' failed: {said}")
    return decode(done.stdout)


def _shortened(errors: str) -> str:
    """Without warnings. The cause is at the end of a long chain."""
    lines = (line for line in errors.splitlines() if not line.startswith("# Warning"))
    text = " ".join(without_secrets("\n".join(lines)).split())
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}"


def without_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text
