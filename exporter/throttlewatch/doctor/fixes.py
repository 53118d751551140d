"""Fixes to paste: for Helm a command, and under Argo CD or Flux the values to commit."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from throttlewatch.doctor.objects import Objects, labels_of, name_of, namespace_of
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.managers import manager_of
from throttlewatch.patch.paths import with_value
from throttlewatch.trial.note import restore_command

REGISTRY = '"${REGISTRY:?put your image registry in REGISTRY}"'
_OWN_RELEASE = "throttlewatch/own-release"  # the chart is no subchart, so helm may upgrade with it


class Fixes:
    """Builds them for one release. A value's key is its dotted path."""

    def __init__(self, objects: Objects, kubeconfig: Kubeconfig, chart: str) -> None:
        self._objects, self._kubeconfig, self._chart = objects, kubeconfig, chart
        own: Json = objects.daemonset or next(iter(objects["Pod"]), {"metadata": {}})
        labels, annotations = labels_of(own), own["metadata"].get("annotations") or {}
        manager = manager_of(labels, annotations)
        self._release = labels.get("app.kubernetes.io/instance", "throttlewatch")
        self._home = annotations.get("meta.helm.sh/release-namespace", objects.namespace)
        self._in_git = None  # whose values they are, where `helm upgrade` is not the way
        if manager and manager.kind != "Helm release":
            self._in_git = f"the chart's values in {manager}"
        elif not {"meta.helm.sh/release-name", _OWN_RELEASE} <= annotations.keys():
            self._in_git = "the chart's values, which for a subchart are under its name"

    def values(self, values: Mapping[str, Any]) -> str:
        """A value of None, also within a mapping, removes the key."""
        if self._in_git:
            tree: Any = {}
            for path, value in values.items():
                tree = with_value(tree, tuple(path.split(".")), value)
            return f"# Add to {self._in_git}:\n{to_yaml(tree)}".rstrip()
        settings = (f"--set-json={path}={_compact(value)}" for path, value in values.items())
        return self._helm("upgrade", "--reset-then-reuse-values", *settings)

    def new_image(self) -> str:
        build = f"make image REGISTRY={REGISTRY}"
        if self._in_git:
            return build
        defaults = {"image.repository": "throttlewatch", "image.tag": "", "image.digest": ""}
        return f'{build} && {self.values(defaults)} --set-string image.registry="$REGISTRY"'

    def new_alertmanager(self) -> str:
        """Only the user knows its address."""
        if self._in_git:
            return self.values({"alertmanager.urls": ["http://alertmanager:9093"]})
        url = "${ALERTMANAGER:?put the URL of your Alertmanager in ALERTMANAGER}"
        return f'{self.values({})} --set-string "alertmanager.urls={{{url}}}"'

    def install(self) -> str:
        install = self._helm(
            "upgrade", "--install", "--create-namespace", "--reset-then-reuse-values"
        )
        registry = '--set-string image.registry="$REGISTRY"'
        return (
            f"make image REGISTRY={REGISTRY} && {install} {registry} && {self.allow_host_mounts()}"
        )

    def allow_host_mounts(self) -> str:
        """The controller waits longer after each refusal, unless the DaemonSet changes."""
        level = "pod-security.kubernetes.io/enforce=privileged"
        return (
            f"{self.label_namespace(self._objects.namespace, level)} && {self.rollout('restart')}"
        )

    def label_namespace(self, name: str, *labels: str) -> str:
        return self.kubectl(None, "label", "--overwrite", "namespace", name, *labels)

    def rollout(self, action: str) -> str:
        name = name_of(self._objects.daemonset) if self._objects.daemonset else "throttlewatch"
        return self.kubectl(self._objects.namespace, "rollout", action, f"daemonset/{name}")

    def replace(self, pods: list[Json]) -> str:
        """All of them, where they are unknown."""
        if not pods:
            return self.rollout("restart")
        return self.kubectl(self._objects.namespace, "delete", "pod", *map(name_of, pods))

    def patch(self, document: Json, spec: Json) -> str:
        target = f"{document['kind'].lower()}/{name_of(document)}"
        patch = _compact({"spec": spec})
        return self.kubectl(namespace_of(document), "patch", target, "--type=merge", "-p", patch)

    def apply_as_an_admin(self, *objects: Json) -> str:
        """Without the user's kubeconfig, since someone else runs it."""
        listed = _compact({"apiVersion": "v1", "kind": "List", "items": objects})
        return f"echo {shlex.quote(listed)} | kubectl apply -f -"

    def restore(self, namespaces: list[str]) -> str:
        return " && ".join(restore_command(self._kubeconfig, each) for each in namespaces)

    def rules_file(self) -> str:
        render = "deploy/prometheus/render"
        if self._in_git:
            return f"{render} > throttlewatch-rules.yaml"
        values = ["helm", "get", "values", self._release, "-o", "yaml", *self._helm_options]
        return f"{shlex.join(values)} | {render} -f - > throttlewatch-rules.yaml"

    def kubectl(self, namespace: str | None, *words: str) -> str:
        where = ["-n", namespace] if namespace else []
        return shlex.join(["kubectl", *where, *words, *self._kubeconfig.kubectl_options])

    def _helm(self, verb: str, *more: str) -> str:
        return shlex.join(["helm", verb, self._release, self._chart, *self._helm_options, *more])

    @property
    def _helm_options(self) -> list[str]:
        given = {"kubeconfig": self._kubeconfig.path, "kube-context": self._kubeconfig.context}
        return ["-n", self._home, *(f"--{name}={value}" for name, value in given.items() if value)]


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
