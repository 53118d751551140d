from pathlib import Path

import pytest
import yaml

from tests.gitops.folders import (
    apply,
    autoscaler,
    change,
    cpu,
    cpus,
    cpus_with,
    kustomize,
    save,
    targets,
    workload,
)
from throttlewatch.gitops.kustomize.transformers import kustomize_patches

pytestmark = pytest.mark.usefixtures("here", "with_kubectl")

OWNER = "prod/kustomization.yaml"
LIMIT = "/spec/template/spec/containers/0/resources/limits/cpu"
STEPS = yaml.safe_dump([{"op": "replace", "path": LIMIT, "value": "300m"}])
MERGE = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: app
        resources:
          limits: {cpu: 300m}  # for the sale
"""
WEB = {"group": "apps", "version": "v1", "kind": "Deployment", "name": "web"}


def overlay(kind="Deployment", **fields):
    save({
        "base/kustomization.yaml": {"resources": ["web.yaml"]},
        "base/web.yaml": [workload(kind=kind), autoscaler()],
        OWNER: {"resources": ["../base"], "namespace": "shop", **fields},
    })  # fmt: skip


@pytest.mark.parametrize("kind", ["Deployment", "Rollout"])
def test_an_overlay_gets_patches_that_later_plans_update(kind):
    overlay(kind, namePrefix="eu-", nameSuffix="-v1")
    patches = [
        f"prod/throttlewatch-{k}-web.yaml" for k in (kind.lower(), "horizontalpodautoscaler")
    ]
    patches.sort()
    first = change({cpu("second"): "2", cpu("app"): None}, "eu-web-v1", kind, target=40)
    later = change(
        {cpu("second"): "3", cpu("proxy", "requests"): "150m"}, "eu-web-v1", kind, target=30
    )

    assert apply(first) == ([OWNER, *patches], [])
    assert apply(first) == ([], [])
    assert apply(later) == (patches, [])

    built = kustomize("prod")
    assert [(n, r, l and str(l)) for n, r, l in cpus(built[kind])] == cpus_with(  # noqa: E741
        second=("100m", "3"), app=("100m", None), proxy=("150m", "200m")
    )
    assert targets(built["HorizontalPodAutoscaler"]) == [80, 30]


@pytest.mark.parametrize(
    ("field", "entry", "text"),
    [
        ("patches", {"path": "own.yaml"}, MERGE),
        ("patchesStrategicMerge", "own.yaml", MERGE),
        ("patchesJson6902", {"path": "own.yaml", "target": WEB}, STEPS),
    ],
    ids=["patches", "strategic", "json"],
)
def test_the_users_patch_of_the_same_values_is_edited(field, entry, text):
    overlay(**{field: [entry]})
    save({"prod/own.yaml": text})

    assert apply(change({cpu(): "900m", cpu("proxy"): None})) == (["prod/own.yaml"], [])

    assert "300m" not in Path("prod/own.yaml").read_text()
    expected = cpus_with(app=("100m", "900m"), proxy=("100m", None))
    assert cpus(kustomize("prod")["Deployment"]) == expected


@pytest.mark.parametrize("field", ["patches", "patchesJson6902"])
def test_a_new_patch_wins_over_an_inline_one(field):
    overlay(**{field: [{"patch": STEPS, "target": WEB}]})

    written = apply(change({cpu(): "900m"}))

    assert written == ([OWNER, "prod/throttlewatch-deployment-web.yaml"], [])
    assert cpus(kustomize("prod")["Deployment"]) == cpus_with(app=("100m", "900m"))


def test_a_patch_finds_a_workload_that_a_transformer_renames():
    overlay(transformers=["prefix.yaml"])
    head = {"apiVersion": "builtin", "kind": "PrefixTransformer", "metadata": {"name": "eu"}}
    save({"prod/prefix.yaml": head | {"prefix": "eu-", "fieldSpecs": [{"path": "metadata/name"}]}})

    written = apply(change({cpu(): "900m"}, "eu-web"))

    assert written == ([OWNER, "prod/throttlewatch-deployment-web.yaml"], [])


def test_its_own_manifest_is_edited_in_place_unless_another_overlay_uses_it():
    save({OWNER: {"resources": ["web.yaml"], "namePrefix": "eu-"}, "prod/web.yaml": workload()})
    assert apply(change({cpu(): "900m"}, "eu-web")) == (["prod/web.yaml"], [])

    save({"dev/kustomization.yaml": {"resources": ["../prod"], "namespace": "dev"}})
    assert apply(change({cpu(): "1"}, "eu-web"), paths=["prod", "dev"]) == (
        [],
        [f"{OWNER}: it is a base of dev/kustomization.yaml, which would change too"],
    )


def test_only_the_overlay_of_the_namespace_changes_also_through_a_linked_base():
    overlay()
    Path("link").symlink_to("base")
    save({"dev/kustomization.yaml": {"resources": ["../link"], "namespace": "dev"}})

    written, reasons = apply(change({cpu(): "900m"}, namespace="dev"))

    assert (written, reasons) == (
        ["dev/kustomization.yaml", "dev/throttlewatch-deployment-web.yaml"],
        [],
    )


def test_a_workload_in_two_overlays_is_left_alone():
    overlay()
    save({"us/kustomization.yaml": Path(OWNER).read_text()})

    written, [reason] = apply(change({cpu(): "900m"}))

    assert written == []
    assert f"more than once, in ./{OWNER} and in ./us/kustomization.yaml" in reason


def test_a_value_that_no_patch_can_set_costs_only_its_own_change():
    target = {
        "select": {"name": "web", "kind": "Deployment"},
        "fieldPaths": [LIMIT[1:].replace("/", ".")],
    }
    source = {"name": "api", "fieldPath": "metadata.annotations.cpu"}
    overlay(replacements=[{"source": source, "targets": [target]}])
    save(
        {"base/web.yaml": [workload(), autoscaler(), workload("api", annotations={"cpu": "300m"})]}
    )

    written, [reason] = apply(change({cpu(): "900m"}, target=40), change({cpu(): "1"}, "api"))

    assert written == [OWNER, "prod/throttlewatch-deployment-api.yaml"]
    assert "does not change spec.template.spec.containers[0].resources.limits.cpu" in reason


@pytest.mark.parametrize(
    ("kind", "name"), [("Deployment", "app"), ("Deployment", "second"), ("Rollout", "proxy")]
)
def test_printed_patches_work_as_their_header_says(kind, name):
    own = [{"patch": STEPS.replace("300m", "200m"), "target": {"kind": kind}}]
    overlay(kind, namePrefix="eu-", patches=own, transformers=["throttlewatch.yaml"])
    wanted = change({cpu(name): "900m", cpu(name, "requests"): "150m"}, "eu-web", kind, target=40)
    elsewhere = change({cpu(): "7"}, "eu-web", namespace="dev")

    save({"prod/throttlewatch.yaml": kustomize_patches([wanted, elsewhere])})

    built = kustomize("prod")
    assert cpus(built[kind]) == cpus_with(**{name: ("150m", "900m")})
    assert built[kind]["apiVersion"] == workload(kind=kind)["apiVersion"]
    assert targets(built["HorizontalPodAutoscaler"]) == [80, 40]


def test_a_change_that_cannot_be_printed_is_left_out_whole_and_named():
    text = kustomize_patches([change({cpu(): None}, kind="Rollout", target=40)])

    assert text.startswith("# Left out: Rollout shop/web")
    assert yaml.safe_load(text) is None
