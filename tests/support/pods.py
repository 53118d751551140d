"""Pods as the API gives them, and the ids and links that go with them."""

import hashlib
import json
import uuid
from pathlib import Path


def uid_of(pod):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, pod))


def id_of(pod, container="app", run=0):
    return hashlib.sha256(f"{pod}/{container}/{run}".encode()).hexdigest()


def pod_path(pod, uid=None):
    return f"/kubepods/burstable/pod{uid or uid_of(pod)}"


def container_path(pod, container="app", run=0, uid=None):
    return f"{pod_path(pod, uid)}/{id_of(pod, container, run)}"


def resources(requests=None, limits=None):
    """A text is a CPU quantity; a pair is CPU and memory."""

    def amounts(value):
        pair = (value, None) if isinstance(value, str) else value or ()
        return {key: amount for key, amount in zip(("cpu", "memory"), pair, strict=False) if amount}

    return {"requests": amounts(requests), "limits": amounts(limits)}


def raw_pod(name, containers=None, *, namespace="shop", run=0, spec=None, status=None, **metadata):
    """`containers` maps names to resources."""
    containers = containers or {"app": {}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "uid": uid_of(name), **metadata},
        "spec": {
            "nodeName": "node-1",
            "containers": [
                {"name": key, "image": "none", "resources": value}
                for key, value in containers.items()
            ],
            **(spec or {}),
        },
        "status": {
            "phase": "Running",
            "containerStatuses": [
                {"name": key, "containerID": f"containerd://{id_of(name, key, run)}"}
                for key in containers
            ],
            **(status or {}),
        },
    }


def write_atomically(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text)
    draft.replace(path)


def write_pods(path, *pods):
    write_atomically(path, json.dumps({"kind": "PodList", "items": pods}))
    return path


def link_log(directory, pod, container="app", run=0, namespace="shop", uid=None):
    directory.mkdir(parents=True, exist_ok=True)
    link = directory / f"{pod}_{namespace}_{container}-{id_of(pod, container, run)}.log"
    link.symlink_to(f"/var/log/pods/{namespace}_{pod}_{uid or uid_of(pod)}/{container}/{run}.log")


def raw_node(name="node-1", cpu="2", memory="4Gi", kernel="6.1.0", **metadata):
    amounts = {"cpu": cpu, "memory": memory, "pods": "110"}
    status = {"capacity": amounts, "allocatable": amounts, "nodeInfo": {"kernelVersion": kernel}}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, **metadata},
        "status": status,
    }


def init_container(name, amounts, sidecar=False):
    restart = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "image": "none", "resources": amounts, **restart}
