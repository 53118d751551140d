"""Who else writes a workload, and what becomes of a patch."""

from collections.abc import Mapping
from typing import NamedTuple

_FATES = {
    "Helm release": (
        "The next 'helm upgrade' can undo a patch, and with Helm 4 it fails with a conflict unless "
        "it has --force-conflicts."
    ),
    "Argo CD application": (
        "A patch makes it OutOfSync, and the next sync undoes it, at once with selfHeal."
    ),
    "Flux Kustomization": "Flux undoes a patch at its next reconciliation.",
    "Flux HelmRelease": "Flux undoes a patch at the next upgrade, or at once with drift detection.",
}


class Manager(NamedTuple):
    """A Helm release, an Argo CD or Flux application, or an operator's object."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def is_operator(self) -> bool:
        return self.kind not in _FATES

    @property
    def warning(self) -> str:
        fate = _FATES.get(self.kind, "Its operator undoes a patch.")
        return f"{self} manages it, so make the change there. {fate}"


def manager_of(labels: Mapping[str, str], annotations: Mapping[str, object]) -> Manager | None:
    """The outermost: Flux and Argo CD install Helm charts too."""
    tracked = str(annotations.get("argocd.argoproj.io/tracking-id", "")).partition(":")[0]
    by_helm = labels.get("app.kubernetes.io/managed-by") == "Helm"
    names = (
        ("Flux HelmRelease", labels.get("helm.toolkit.fluxcd.io/name")),
        ("Flux Kustomization", labels.get("kustomize.toolkit.fluxcd.io/name")),
        ("Argo CD application", tracked or labels.get("argocd.argoproj.io/instance")),
        ("Helm release", annotations.get("meta.helm.sh/release-name")),
        ("Helm release", by_helm and labels.get("app.kubernetes.io/instance")),
    )
    return next((Manager(kind, str(name)) for kind, name in names if name), None)
