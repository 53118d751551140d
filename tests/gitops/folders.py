"""A user's folder, and changes to what is in it."""

import os
import subprocess
from pathlib import Path

import yaml

from tests.support import manifests as make
from tests.support.programs import need
from throttlewatch.gitops.output import write
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.repository import Repository
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.patch.change import Named, ObjectChange, Patch

POD = ("spec", "template", "spec")
TARGET = ("spec", "metrics", 1, "resource", "target", "averageUtilization")


def container(name):
    sizes = {"requests": {"cpu": "100m"}, "limits": {"cpu": "200m", "memory": "64Mi"}}
    return {"name": name, "image": "shop:1", "resources": sizes}


def workload(name="web", kind="Deployment", **metadata):
    found = make.deployment(name)
    version = "argoproj.io/v1alpha1" if kind == "Rollout" else "apps/v1"
    found |= {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
    found["spec"]["template"]["spec"] = {
        "initContainers": [container("first"), container("second")],
        "containers": [container("app"), container("proxy")],
    }
    return found


def autoscaler(name="web"):
    metrics = [
        {"name": resource, "target": {"type": "Utilization", "averageUtilization": 80}}
        for resource in ("memory", "cpu")
    ]
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": 5,
        "metrics": [{"type": "Resource", "resource": each} for each in metrics],
    }
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    return head | {"metadata": {"name": name}, "spec": spec}


def cpu(container="app", side="limits"):
    key = "initContainers" if container in ("first", "second") else "containers"
    return (*POD, key, Named(container), "resources", side, "cpu")


def change(values, name="web", kind="Deployment", namespace="shop", target=None):
    objects = [ObjectChange(kind, namespace, name, values)]
    if target:
        objects.append(ObjectChange("HorizontalPodAutoscaler", namespace, name, {TARGET: target}))
    return Patch(objects)


def save(files):
    """A list is the documents of a file."""
    for name, content in files.items():
        documents = content if isinstance(content, list) else [content]
        text = content if isinstance(content, str) else yaml.safe_dump_all(documents)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def repository(*changes, paths=(".",), also=(), **options):
    known = [WorkloadKey("", c.objects[0].namespace, *c.objects[0][::2]) for c in changes]
    return Repository(Reading(paths, BuildOptions(**options), [*known, *also]))


def apply(*changes, **more):
    """Returns the files that were written, and the reasons for what was left alone."""
    edits = repository(*changes, **more).edit(changes)
    write(edits)
    paths = sorted(os.path.normpath(each.path) for each in edits.files)
    return paths, [each.reason for each in edits.left_alone]


def kustomize(folder):
    built = subprocess.run([need("kubectl"), "kustomize", folder], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(built.stdout)}


def cpus(raw):
    """Each container's request and limit, in the pod's order."""
    pod = raw["spec"]["template"]["spec"]
    return [
        (
            each["name"],
            *(each["resources"].get(side, {}).get("cpu") for side in ("requests", "limits")),
        )
        for each in pod["initContainers"] + pod["containers"]
    ]


def cpus_with(**changed):
    names = ("first", "second", "app", "proxy")
    return [(name, *changed.get(name, ("100m", "200m"))) for name in names]


def targets(raw):
    return [each["resource"]["target"]["averageUtilization"] for each in raw["spec"]["metrics"]]
