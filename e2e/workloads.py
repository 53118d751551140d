"""Manifests that run lab/work.c, which lists the steps that it takes."""


def container(steps="", name="app", *, cpu=None, memory=None, requests=None):
    """`cpu` and `memory` are limits. Without `requests`, Kubernetes requests the limits."""
    limits = {key: value for key, value in {"cpu": cpu, "memory": memory}.items() if value}
    return {
        "name": name,
        "image": "localhost/work:1",
        "imagePullPolicy": "Never",
        "args": steps.split(),
        "resources": {"limits": limits, "requests": requests or {}},
    }


def pod(name, *containers, annotations=None, **spec):
    defaults = {
        "automountServiceAccountToken": False,
        "dnsPolicy": "Default",
        "terminationGracePeriodSeconds": 1,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations or {}},
        "spec": defaults | {"containers": containers} | spec,
    }


def deployment(name, *containers, replicas=1, **more):
    template = pod(name, *containers, **more)
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": template["metadata"], "spec": template["spec"]},
        },
    }
