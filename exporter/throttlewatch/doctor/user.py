"""Checks what the user may do or has left behind, and the programs that the commands run."""

import hashlib
import re
import shutil
import subprocess

from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.kube.model.pods import Json
from throttlewatch.text import upper_first
from throttlewatch.trial.note import leftover

_MOST_NAMED = 5
_OLDEST_HELM = (3, 16)
_USED_FOR = {"kubectl": "kustomizations", "helm": "charts"}
_CONDA = {"kubectl": "kubernetes-client", "helm": "kubernetes-helm"}
_INSTALLERS = {
    "brew": ("brew install", {"kubectl": "kubernetes-cli", "helm": "helm"}),
    **{n: (f"{n} install --yes -c conda-forge", _CONDA) for n in ("micromamba", "mamba", "conda")},
}
_RBAC = "rbac.authorization.k8s.io"


def trials(facts: Facts) -> Result:
    if facts.in_trial:
        namespaces = sorted({pod["metadata"]["namespace"] for pod in facts.in_trial})
        said = (f"{upper_first(leftover(pod))}." for pod in facts.in_trial[:_MOST_NAMED])
        return failed(" ".join(said), facts.fix.restore(namespaces))
    if facts.why_no_trials:
        return not_checked(facts.why_no_trials)
    return ok("No pod is left resized by 'throttlewatch try'.")


def permissions(facts: Facts) -> Result:
    """By trying, since asking the API server for them would be a POST."""
    objects = facts.objects
    errors = [*filter(None, [objects.unread.get("Pod")]), *facts.unreached.values()]
    refused = next((each for each in errors if each.status == 403), None)
    if (
        refused
        and not facts.reached
        and (user := re.search(r'User "(.+?)" cannot', refused.message))
    ):
        return failed(
            f"You may not reach the daemons in namespace {objects.namespace}, so top and explain "
            "fail. This gives you access to every pod there. An administrator has to run it.",
            facts.fix.apply_as_an_admin(*_viewer(objects.namespace, user[1])),
        )
    if not facts.reached:
        why = errors[0].message if errors else "No daemon is ready."
        return not_checked(
            f"No daemon answered through the API server: {why}" if facts.unreached else why
        )
    if facts.is_metrics_only:
        return not_checked("With web.metricsOnly, the daemons do not answer top and explain.")
    if denied := ", ".join(facts.denied_to_plan):
        return ok(
            f"You may reach the daemons. You may not list {denied} in all namespaces, so give "
            "plan and audit -n or -f."
        )
    return ok("You may reach the daemons, and list workloads in all namespaces.")


def _viewer(namespace: str, user: str) -> tuple[Json, Json]:
    name = f"throttlewatch-viewer-{hashlib.sha256(user.encode()).hexdigest()[:8]}"
    head = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name, "namespace": namespace}}
    grants = {"pods": ["list"], "pods/proxy": ["get"], "pods/portforward": ["get", "create"]}
    rules = [{"apiGroups": [""], "resources": [r], "verbs": verbs} for r, verbs in grants.items()]
    binding = {
        "kind": "RoleBinding",
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }
    return head | {"kind": "Role", "rules": rules}, head | binding


def programs(_: Facts) -> Result:
    faults = {name: f"{name} is not on your PATH" for name in _USED_FOR if not shutil.which(name)}
    if "helm" not in faults and (version := _helm_version()) < _OLDEST_HELM:
        found = "helm does not run" if version == (0, 0) else "helm is {}.{}".format(*version)
        faults["helm"] = "{}, and {}.{} or later is needed".format(found, *_OLDEST_HELM)
    if not faults:
        return ok("kubectl and helm are installed.")
    said = (
        f"{fault}, so plan and audit cannot read {_USED_FOR[n]}." for n, fault in faults.items()
    )
    fix = " && ".join(f"sudo snap install --classic {name}" for name in faults)
    if installer := next(filter(shutil.which, _INSTALLERS), None):
        command, packages = _INSTALLERS[installer]
        fix = " ".join([command, *(packages[name] for name in faults)])
    return failed(" ".join(said), fix)


def _helm_version() -> tuple[int, int]:
    try:
        done = subprocess.run(["helm", "version", "--short"], capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return 0, 0
    found = re.search(rb"v(\d+)\.(\d+)", done.stdout)
    return (int(found[1]), int(found[2])) if found else (0, 0)
