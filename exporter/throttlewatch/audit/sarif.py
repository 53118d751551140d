"""An audit's result as SARIF 2.1.0, in the subset that GitHub code scanning takes."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from throttlewatch import __version__
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.finding import Finding
from throttlewatch.audit.run import Result
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.source import STANDARD_INPUT, Skipped
from throttlewatch.text import printable, some

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_NOT_CHECKED = "not-checked"
TITLES = {
    "admission-refused": "The pods are refused at admission",
    "surge-blocked": "The rollout stalls, since a new pod cannot start beside the old ones",
    "limit-below-demand": "A CPU limit is below what the container needs at its peaks",
    "no-requests": "The pod has no requests",
    "limit-without-request": "A limit has no request, so all of it is reserved",
    "request-fits-no-node": "The request fits no eligible node, or too few times",
    "no-readiness-probe": "Pods behind a Service count as ready before they listen",
    "no-prestop": "SIGTERM arrives before the endpoint is withdrawn",
    "prestop-exceeds-grace": "The preStop hook sleeps for the whole grace period",
    "prestop-needs-shell": "The preStop hook fails in an image without a shell",
    "shell-swallows-sigterm": "A shell keeps SIGTERM from the program",
    "pdb-blocks-eviction": "A PodDisruptionBudget allows no eviction",
    "topology-label-missing": "Nodes lack the key of a topology spread constraint",
    "drain-deadlock": "A topology spread and a PodDisruptionBudget together block a drain",
    "spread-counts-old-pods": "A topology spread counts old pods, so a rollout can end uneven",
    "spread-skewed": "The running pods exceed maxSkew",
    "priority-class-missing": "The PriorityClass does not exist",
    "priority-unfenced": "A PriorityClass can preempt, and no ResourceQuota bounds it",
    "pod-pending": "A pod is Pending, or was never created",
    _NOT_CHECKED: "A file, a build or an object was not checked",
}


def sarif(result: Result) -> Json:
    ids = [*(check.id for check in CHECKS), _NOT_CHECKED]
    results = [*map(_finding, result.findings), *map(_skipped, result.skipped)]
    notifications = [
        {"level": "note", "message": _message(f"Not checked ({reason}): {check}")}
        for check, reason in result.not_checked
    ]
    driver = {"name": "throttlewatch", "version": __version__, "rules": list(map(_rule, ids))}
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [each | {"ruleIndex": ids.index(each["ruleId"])} for each in results],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(check: str) -> Json:
    title = TITLES.get(check, check)
    silence = (
        "Mend it, or leave its path out with --exclude."
        if check == _NOT_CHECKED
        else f"To leave this check out, pass --ignore {check}, or name it in the workload's "
        "annotation throttlewatch/audit-ignore."
    )
    return {
        "id": check,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}."},
        "help": {"text": f"{title}. {silence}"},
        "properties": {"tags": ["reliability", "kubernetes"]},
    }


def _finding(finding: Finding) -> Json:
    subject = f"{finding.kind} {finding.namespace}/{finding.name}"
    where = f" (in {some(finding.built_from)})" if finding.built_from else ""
    advice = finding.fix.partition("\n")[0]
    # GitHub refuses a result without a file, so one from a cluster gets a name in its place.
    name = f"{finding.namespace}/{finding.kind}/{finding.name}"
    location = _location(_path(finding.file) if finding.file else f"cluster/{name}", finding.line)
    location["logicalLocations"] = [{"fullyQualifiedName": name, "kind": "resource"}]
    return {
        "ruleId": finding.id,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{subject}{where}: {finding.message} Fix: {advice}"),
        "locations": [location],
        "properties": {"fix": finding.fix},
    }


def _skipped(skipped: Skipped) -> Json:
    return {
        "ruleId": _NOT_CHECKED,
        "level": "error" if skipped.unreadable else "note",
        "message": _message(f"Not checked: {skipped.cause}"),
        "locations": [_location(_path(skipped.file), skipped.line)],
    }


def _message(text: str) -> Json:
    """In SARIF, brackets make a link and braces a placeholder."""
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}


def _location(path: str, line: int | None) -> Json:
    uri = ("file://" if os.path.isabs(path) else "") + quote(os.fsencode(path))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    return {"physicalLocation": place}


def _path(file: str) -> str:
    """From the root of its Git repository, as GitHub needs it, or else from the working folder."""
    if file == STANDARD_INPUT:
        return "stdin"
    path = Path(os.path.realpath(file))
    root = next((each for each in path.parents if os.path.exists(each / ".git")), Path.cwd())
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
