"""Random layers over a workload and its HPA: both get the planned values, or no file changes.

flux, helmfile, helm and kustomize render them. Argo CD needs a cluster, so its documented order
is given to helm and kustomize. SEED=n tries other stacks.
"""

import functools
import os
import random
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import yaml

from tests.gitops import deployed, layers
from tests.gitops.deployed import lookup
from tests.gitops.layers import LIMIT, REQUEST, TARGET

FIRST = 1000 * int(os.environ.get("SEED", "0"))
CHOICES = {REQUEST: ["80m", "100m"], LIMIT: ["200m", "250m"], TARGET: [60, 70]}
# A layer that nobody can see, and that repeats the value under it, leaves no trace at all.
HIDDEN = {REQUEST: "90m", LIMIT: "220m", TARGET: 65}


class Stack(NamedTuple):
    files: dict
    render: Any  # of a checkout, with what the hidden layer sets
    hidden: dict


def every(rng):
    return {name: rng.choice(own) for name, own in CHOICES.items()}


def some(rng):
    return {name: value for name, value in every(rng).items() if rng.random() < 0.4}


def overlays(rng, sizes):
    files, top = layers.manifests("base", sizes), "base"
    for name in ("region", "prod")[: rng.randint(0, 2)]:
        own = {"resources": [f"../{top}"], "patches": []}
        for index, patch in enumerate(layers.patches(some(rng), rng.random() < 0.5)):
            if rng.random() < 0.5:
                files[f"{name}/{index}.yaml"] = patch.pop("patch")
                patch["path"] = f"{index}.yaml"
            own["patches"].append(patch)
        files[f"{name}/kustomization.yaml"], top = own, name
    return files, top


def by_kustomize(rng, namespace):
    files, top = overlays(rng, every(rng))
    return files, lambda repo: deployed.kustomize(repo, top)


def by_flux(rng, namespace):
    sizes, variables = every(rng), some(rng)
    files, top = overlays(rng, sizes | {name: f"${{{name}}}" for name in variables})
    if top == "base" and rng.random() < 0.5:
        del files["base/kustomization.yaml"]
    files["flux.yaml"] = layers.flux_kustomization(
        f"./{top}",
        targetNamespace=namespace,
        patches=layers.patches(some(rng), rng.random() < 0.5),
        postBuild={"substitute": {name: str(v) for name, v in variables.items()} | {"a": "b"}},
    )
    return files, lambda repo: deployed.flux(repo, "flux.yaml")


def by_argo_with_kustomize(rng, namespace):
    files, top = overlays(rng, every(rng))
    own = {"patches": layers.patches(some(rng), rng.random() < 0.5)}
    files["app.yaml"] = layers.application(namespace, path=top, kustomize=own)
    patches = "app.yaml#spec.source.kustomize.patches"
    return files, lambda repo: deployed.kustomize(repo, top, lookup(repo, patches))


def by_argo_with_helm(rng, namespace):
    files = layers.chart("chart", every(rng))
    helm = {"releaseName": "web", "valueFiles": [], "parameters": layers.parameters(some(rng))}
    for name in ("common.yaml", "prod.yaml")[: rng.randint(0, 2)]:
        files[f"values/{name}"] = layers.values(some(rng)) | {"other": 1}
        helm["valueFiles"].append(f"/values/{name}")
    if rng.random() < 0.4:
        helm["values"] = yaml.safe_dump(layers.values(some(rng)) | {"other": 2})
    if rng.random() < 0.4:
        helm["valuesObject"] = layers.values(some(rng)) | {"other": 3}
    if rng.random() < 0.3:
        files["chart/.argocd-source.yaml"] = {"helm": {"parameters": layers.parameters(some(rng))}}
    files["app.yaml"], start = layers.application(namespace, path="chart", helm=helm), "spec"
    if rng.random() < 0.5:
        listed = {"list": {"elements": [{"namespace": namespace}]}}
        files["app.yaml"]["spec"]["destination"]["namespace"] = "{{namespace}}"
        files["app.yaml"] = layers.application_set(files["app.yaml"], listed)
        start = "spec.template.spec"

    def render(repo):
        own = lookup(repo, f"app.yaml#{start}.source.helm")
        if "chart/.argocd-source.yaml" in files:
            own |= lookup(repo, "chart/.argocd-source.yaml#helm")
        trees = [lookup(repo, each[1:]) for each in own["valueFiles"]]
        trees.append(own.get("valuesObject") or yaml.safe_load(own.get("values", "")))
        return deployed.helm(repo, "chart", "web", trees, own["parameters"])

    return files, render


def by_a_helmrelease(rng, namespace):
    files = layers.chart("chart", every(rng))
    sources = [{"kind": "ConfigMap", "name": "sizes"}]
    single = some(rng)
    sources += [sources[0] | {"valuesKey": n, "targetPath": layers.KEYS[n]} for n in single]
    data = {"values.yaml": yaml.safe_dump(layers.values(some(rng)) | {"other": 1})}
    files |= {
        "apps/kustomization.yaml": {"resources": ["release.yaml", "sizes.yaml"]},
        "apps/sizes.yaml": layers.config_map(
            namespace, **data, **{n: str(v) for n, v in single.items()}
        ),
        "apps/release.yaml": layers.helm_release(
            namespace, valuesFrom=sources, values=layers.values(some(rng))
        ),
    }
    patch = layers.helm_release(namespace) | {"spec": {"values": layers.values(some(rng))}}
    above = [{"target": {"kind": "HelmRelease", "name": "web"}, "patch": yaml.safe_dump(patch)}]
    files["flux.yaml"] = layers.flux_kustomization("./apps", patches=above)

    def render(repo):
        built = {e["kind"]: e for e in deployed.objects_in(deployed.flux(repo, "flux.yaml"))}
        data = built["ConfigMap"]["data"]
        trees = yaml.safe_load(data["values.yaml"]), built["HelmRelease"]["spec"].get("values")
        return deployed.helm(
            repo, "chart", "web", trees, layers.parameters({n: data[n] for n in single})
        )

    return files, render


def by_helmfile(rng, namespace):
    files = layers.chart("chart", every(rng))
    template = (
        yaml.safe_dump(layers.values(some(rng)) | {"other": 1}) + "host: {{ .Release.Name }}.a\n"
    )
    files["sizes.yaml.gotmpl"] = "{{ if true }}\nmore: 1\n{{ end }}\n" + template
    entries = rng.sample(
        ["sizes.yaml.gotmpl", layers.values(some(rng)) | {"a": 1}], rng.randint(0, 2)
    )
    release = {"name": "web", "namespace": namespace, "chart": "./chart"}
    release |= {k: v for k, v in (("values", entries), ("set", layers.parameters(some(rng)))) if v}
    files["helmfile.yaml"] = {"releases": [release]}
    return files, lambda repo: deployed.tool("helmfile", "template", "--skip-deps", cwd=repo)


TOPS = (
    by_kustomize,
    by_flux,
    by_argo_with_kustomize,
    by_argo_with_helm,
    by_a_helmrelease,
    by_helmfile,
)
SEEDS = range(FIRST, FIRST + 5 * len(TOPS))


@functools.cache
def stack_of(seed):
    rng = random.Random(seed)
    files, render = TOPS[seed % len(TOPS)](rng, f"team-{seed}")
    hidden = {name: HIDDEN[name] for name in some(rng)} if rng.random() < 0.4 else {}
    return Stack(files, render, hidden)


def what_runs(stack, repo):
    own = dict(zip((REQUEST, LIMIT, TARGET), deployed.sizes(stack.render(repo)), strict=True))
    own |= {name: deployed.amount(value) for name, value in stack.hidden.items()}
    return tuple(own.values())


@functools.cache
def running(seed):
    with tempfile.TemporaryDirectory() as folder:
        return what_runs(
            stack_of(seed), deployed.checkout(Path(folder, "repo"), stack_of(seed).files)
        )


def history():
    fleet = deployed.Fleet()
    for seed in SEEDS:
        request, limit, percent = running(seed)
        fleet.workload(f"team-{seed}", "web", deployed.app(request, limit))
        fleet.hpa(f"team-{seed}", "web", percent)
    return fleet


@pytest.mark.parametrize(
    "seed", SEEDS, ids=lambda seed: f"{TOPS[seed % len(TOPS)].__name__}-{seed}"
)
def test_both_get_the_planned_values_or_nothing_changes(seed, server, tmp_path):
    stack = stack_of(seed)
    repo = deployed.checkout(tmp_path / "repo", stack.files)

    plan, changed = deployed.plan(server, repo, f"team-{seed}")

    if stack.hidden.keys() & {REQUEST, LIMIT}:
        assert changed == []
        assert deployed.reasons(plan)
        assert plan["changes"][0]["files_differ"]
    else:
        assert deployed.reasons(plan) == []
        request, limit, percent = deployed.planned_sizes(plan, running(seed)[2])
        assert what_runs(stack, repo) == (request, limit, percent)
        assert limit == 0.7
        assert (request == running(seed)[0]) == (TARGET in stack.hidden)
        assert request * percent == pytest.approx(running(seed)[0] * running(seed)[2], rel=0.1)
