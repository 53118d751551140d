"""Manifests for the audit's tests. By default they raise nothing."""

import json

ZONE = "topology.kubernetes.io/zone"


def container(cpu="100m", **more):
    return {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}, **more}


def deployment(name="web", replicas=2, app=None, strategy=None, annotations=None, **spec):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [app or container()], **spec},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "replicas": replicas,
            "strategy": strategy,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        },
    }


def spread(name="web", by_revision=True, **more):
    return {
        "topologyKey": ZONE,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": name}},
        "matchLabelKeys": ["pod-template-hash"] if by_revision else None,
        **more,
    }


def _object(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def service(name="web", **spec):
    ports = [{"port": 80, "targetPort": 8080}]
    return _object("v1", "Service", name, spec={"selector": {"app": name}, "ports": ports, **spec})


def budget(name="web", **spec):
    selector = {"matchLabels": {"app": name}}
    return _object("policy/v1", "PodDisruptionBudget", name, spec={"selector": selector, **spec})


def node(name, zone=None, cpu="2", labels=None, **spec):
    amounts = {"cpu": cpu, "memory": "4Gi", "pods": "110"}
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    made = _object("v1", "Node", name, spec=spec, status=status)
    made["metadata"]["labels"] = {**({ZONE: zone} if zone else {}), **(labels or {})}
    return made


def priority_class(name, value, **more):
    return _object("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def quota(name="cap", **spec):
    return _object("v1", "ResourceQuota", name, spec=spec)


def limit_range(**rule):
    return _object("v1", "LimitRange", "range", spec={"limits": [{"type": "Container", **rule}]})


def running(name, node_name, app="web", ready=True, revision="1", cpu="100m", **spec):
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": f"{app}-{revision}",
        "uid": "1",
        "controller": True,
    }
    made = _object(
        "v1",
        "Pod",
        name,
        spec={"nodeName": node_name, "containers": [container(cpu)], **spec},
        status={"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]},
    )
    made["metadata"] |= {
        "labels": {"app": app, "pod-template-hash": revision},
        "ownerReferences": [owner],
    }
    return made


def as_list(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
