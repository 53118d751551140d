"""The printed way back, on real controllers."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.changes.story import deployment
from tests.support.controlplane import ControlPlane
from tests.support.pods import raw_node
from tests.support.programs import TOOLS, eventually, need
from throttlewatch.explain.way_back import way_back
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.model.owners import WorkloadKey, revision_of
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.remedy.evidence import CostlyRelease
from throttlewatch.remedy.workload import Workload


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "shop"}})
        node = raw_node(cpu="8")
        node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        plane.request("POST", "/api/v1/nodes", node)
        yield plane


def fix_for(plane, kind, name, revision, previous, present):
    async def ask():
        workload = Workload(WorkloadKey("", "shop", kind, name), PodResources(), PodResources())
        release = CostlyRelease(revision, previous, 0, 0.1, 0.3, is_certain=True)
        async with Cluster(Kubeconfig(str(plane.kubeconfig))) as cluster:
            return await way_back(cluster, workload, release, present)

    return asyncio.run(ask())


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_it_leads_to_the_revision_before_the_costly_one(plane, kind):
    def kubectl(*words, stdin=None):
        command = need("kubectl"), f"--kubeconfig={plane.kubeconfig}", "-n", "shop", *words
        return subprocess.check_output(command, input=stdin, text=True)

    def running(image):
        pods = plane.request("GET", f"/api/v1/namespaces/shop/pods?labelSelector=app%3D{name}")
        own = [
            (p["spec"]["containers"][0]["image"], p["metadata"]["labels"]) for p in pods["items"]
        ]
        return len(own) == 1 and own[0][0] == image and revision_of(own[0][1])

    def roll_out(image):
        made = deployment(name) | {"kind": kind}
        del made["spec"]["replicas"]
        made["spec"]["template"]["spec"]["containers"][0]["image"] = image
        kubectl("apply", "--validate=false", "-f", "-", stdin=json.dumps(made))
        return eventually(lambda: running(image))

    name = kind.lower()
    first, costly, later = map(roll_out, ["app:1", "app:2", "app:3"])

    fix = fix_for(plane, kind, name, costly, first, later)
    env = os.environ | {"PATH": f"{TOOLS}/bin:{os.environ['PATH']}"}
    subprocess.run(["sh", "-c", fix.workload_command], check=True, env=env)

    assert eventually(lambda: running("app:1")) == first
    assert fix.images == [{"container": "app", "before": "app:1", "after": "app:2"}]
    assert fix.warnings == ["Later revisions have followed it, and going back undoes them too."]


def test_a_revision_that_is_gone_gets_no_command(plane):
    fix = fix_for(plane, "Deployment", "nobody", "b2", "a1", "b2")

    assert fix.workload_command is None
    assert "no longer keeps it" in fix.notes[0]
