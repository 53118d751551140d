"""Runs the audit and its fixes in one namespace of a real control plane."""

import json
import os
import subprocess
from collections import Counter

import pytest

from tests.support import manifests as make
from tests.support.daemon import clean_environment, run
from tests.support.programs import eventually, need


class World:
    """A namespace, with nodes that only its pods select."""

    def __init__(self, plane, name):
        self.plane, self.name = plane, name
        self.unchecked = []  # the ids that may be in not_checked
        self._env = {
            "KUBECONFIG": str(plane.kubeconfig),
            "KUBECACHEDIR": str(plane.directory / "cache"),
        }
        plane.namespace(name)

    def kubectl(self, *arguments, **more):
        return self.plane.kubectl("-n", self.name, *arguments, **more)

    def nodes(self, **zones):
        names = [f"{self.name}-{name}" for name in zones]
        for name, zone in zip(names, zones.values(), strict=True):
            self.plane.request(
                "POST", "/api/v1/nodes", make.node(name, zone, labels={"pool": self.name})
            )
            eventually(
                lambda n=name: (
                    not self.plane.request("GET", f"/api/v1/nodes/{n}")["spec"].get("taints")
                ),
                60,
            )
        return names

    def apply(self, *objects):
        for each in objects:
            if each["kind"] == "Deployment":
                each["spec"]["template"]["spec"]["nodeSelector"] = {"pool": self.name}
        self.kubectl("apply", "-f-", stdin=make.as_list(*objects))

    def pods(self, app="web"):
        path = f"/api/v1/namespaces/{self.name}/pods?labelSelector=app={app}"
        return self.plane.request("GET", path)["items"]

    def placed(self, app="web"):
        """Pods by the last part of their node's name, and the Pending ones under None."""
        nodes = (pod["spec"].get("nodeName", "").rpartition("-")[2] for pod in self.pods(app))
        return Counter(name or None for name in nodes)

    def rolled_out(self, app="web"):
        self.kubectl("rollout", "status", f"deployment/{app}", "--timeout=90s")
        eventually(
            lambda: all("deletionTimestamp" not in pod["metadata"] for pod in self.pods(app))
        )

    def unschedulable(self, app):
        conditions = (c for pod in self.pods(app) for c in pod["status"].get("conditions", ()))
        return any(each.get("reason") == "Unschedulable" for each in conditions)

    def refusals(self, app):
        path = f"/apis/apps/v1/namespaces/{self.name}/replicasets?labelSelector=app={app}"
        sets = self.plane.request("GET", path)["items"]
        return " ".join(c["message"] for s in sets for c in s["status"].get("conditions", ()))

    def quota_used(self):
        path = f"/api/v1/namespaces/{self.name}/resourcequotas/cap"
        return self.plane.request("GET", path)["status"].get("used")

    def drains(self, node, seconds):
        return not self.kubectl("drain", node, f"--timeout={seconds}s", check=False).returncode

    def findings(self, check):
        result = run("audit", "-n", self.name, "-o", "json", env=self._env)
        document = json.loads(result.stdout or pytest.fail(result.stderr))
        assert [each["id"] for each in document["not_checked"]] in ([], self.unchecked)
        return [finding for finding in document["findings"] if finding["id"] == check]

    def finding(self, check):
        [finding] = eventually(lambda: self.findings(check))
        print(finding["message"], finding["fix"], sep="\n")
        return finding

    def fix(self, finding):
        self.paste(finding["fix"].splitlines()[1])

    def paste(self, command):
        path = f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}"
        subprocess.run(
            command, shell=True, check=True, env=clean_environment(PATH=path, **self._env)
        )

    def is_gone(self, *checks):
        return eventually(lambda: not any(map(self.findings, checks)))
