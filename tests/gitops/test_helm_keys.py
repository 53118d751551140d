"""The keys that a change is written to, with the real helm."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.charts import (
    SIZED,
    apply,
    chart,
    cpu,
    deployment,
    found,
    resources_by_helm,
    work_in,
    write,
)
from tests.support.programs import ROOT
from throttlewatch.gitops.draft import Draft
from throttlewatch.manifests.files import Files
from throttlewatch.patch.change import ObjectChange

TWO = deployment() + deployment("{{ .Release.Name }}-worker")
AUTOSCALERS = """---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  metrics:
    {{- with .Values.autoscaling }}
    {{- with .targetMemoryUtilizationPercentage }}
    - resource: {name: memory, target: {averageUtilization: {{ . }} }}
    {{- end }}
    - resource:
        name: cpu
        target: {averageUtilization: {{ .targetCPUUtilizationPercentage | default 80 }} }
    {{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  minReplicaCount: {{ .Values.port }}
  triggers: {{ toJson .Values.triggers }}
"""
HPA_TARGET = "spec", "metrics", 0, "resource", "target", "averageUtilization"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    work_in(tmp_path, monkeypatch)


def release(values="", path="web"):
    if values is not None:
        write({"mine.yaml": values})
    Path("nothing").mkdir(exist_ok=True)
    asked = {"chart": str(path), "values": ["mine.yaml"], "release": "shop"}
    (only,) = found(path="nothing", namespace="prod", **asked)
    return only


def mine():
    return yaml.safe_load(Path("mine.yaml").read_text())


def test_only_the_value_changes_and_a_second_run_changes_nothing():
    chart()
    text = "# prod\r\nresources:\r\n  limits:\r\n    cpu: '300m'  # by hand\r\n"
    change = cpu(limits="1500m", requests="0.1")

    assert apply(release(text), change) == []

    assert Path("mine.yaml").read_bytes().decode() == text.replace("300m", "1500m")
    assert Path("web/values.yaml").read_text() == SIZED
    draft = Draft(Files())
    assert (release(None).edit([change], draft), draft.edits()) == ([], [])


def test_our_own_chart():
    ours = ROOT / "deploy/helm/throttlewatch"
    change = cpu("shop-throttlewatch", "throttlewatch", "DaemonSet", requests="80m", limits="1")

    assert apply(release(path=ours), change) == []

    assert resources_by_helm(ours, "-f", "mine.yaml")["shop-throttlewatch", "throttlewatch"] == {
        "requests": {"cpu": "80m", "memory": "128Mi"},
        "limits": {"cpu": "1", "memory": "256Mi"},
    }


def test_keys_that_are_empty_commented_out_or_plain_values():
    flat = 'dict "limits" (dict "cpu" .Values.flat.cpuLimit)'
    hidden = "{{ with .Values.api }}\n" + deployment("api", ".resources") + "{{ end }}\n"
    chart(
        values="resources: {}\napi:\n  image: a\n  # resources: {}\nflat: {cpuLimit: 200m}\n",
        templates=deployment() + hidden + deployment("flat", flat),
    )

    changes = cpu(limits="300m"), cpu("api", limits="400m"), cpu("flat", limits="500m")
    assert apply(release(), *changes) == []

    assert mine() == {
        "resources": {"limits": {"cpu": "300m"}},
        "api": {"resources": {"limits": {"cpu": "400m"}}},
        "flat": {"cpuLimit": "500m"},
    }


def test_a_key_that_breaks_the_chart_does_not_hide_the_others():
    refusing = '{{ if .Values.old.resources }}{{ fail "old.resources is gone" }}{{ end }}\n'
    chart(values="old: {}\n", templates=refusing + deployment())

    assert apply(release(), cpu(limits="1")) == []

    assert mine() == {"resources": {"limits": {"cpu": "1"}}}


@pytest.mark.parametrize(("limit", "limits"), [("1", {"cpu": "1"}), (None, {})])
def test_the_other_values_of_a_preset_are_kept(limit, limits):
    preset = json.dumps(json.dumps(yaml.safe_load(SIZED)["resources"]))
    either = f".Values.resources | default (fromJson {preset})"
    chart(values="resourcesPreset: nano\nresources: {}\n", templates=deployment(resources=either))

    assert apply(release(), cpu(limits=limit)) == []

    assert resources_by_helm("web", "-f", "mine.yaml")["shop-web", "app"] == {
        "requests": {"cpu": "100m"},
        "limits": {"memory": "64Mi", **limits},
    }


def test_a_default_limit_is_removed_with_null():
    chart()

    assert apply(release("resources: {limits: {cpu: 300m}}\n"), cpu(limits=None)) == []

    assert mine() == {"resources": {"limits": {"cpu": None}}}
    rendered = resources_by_helm("web", "-f", "mine.yaml")
    assert rendered["shop-web", "app"]["limits"] == {"memory": "64Mi"}


@pytest.mark.parametrize("in_the_users_file", [True, False])
def test_a_sidecar_in_a_list(in_the_users_file):
    sidecars = "sidecars:\n- {name: log, image: a}\n- {name: proxy, image: b}\n"
    more = "{{ range .Values.sidecars }}\n        - {{ toJson . }}\n{{ end }}"
    chart(values=SIZED + ("" if in_the_users_file else sidecars), templates=deployment(more=more))

    assert apply(release(sidecars * in_the_users_file), cpu(container="proxy", limits="1")) == []

    proxy = {"name": "proxy", "image": "b", "resources": {"limits": {"cpu": "1"}}}
    assert mine() == {"sidecars": [{"name": "log", "image": "a"}, proxy]}


def test_a_shared_key_changes_only_for_all_that_use_it():
    chart(templates=TWO)
    shared = release()

    (reason,) = apply(shared, cpu(limits="1"))
    assert "resources.limits.cpu also sets" in reason
    assert "Deployment shop-worker" in reason
    assert len(apply(shared, cpu(limits="1"), cpu("shop-worker", limits="2"))) == 2
    assert mine() is None

    assert apply(shared, cpu(limits="1"), cpu("shop-worker", limits="1")) == []
    assert mine() == {"resources": {"limits": {"cpu": "1"}}}


def test_a_workloads_own_key_is_preferred_to_a_shared_one():
    own = deployment(resources=".Values.web.resources | default .Values.resources")
    chart(values=SIZED + "web: {}\n", templates=own + deployment("worker"))

    assert apply(release(), cpu(limits="1")) == []

    expected = yaml.safe_load(SIZED.replace("200m", "'1'"))
    assert mine() == {"web": expected}


def test_a_workload_that_falls_back_on_the_changed_key_keeps_its_values():
    worker = deployment("worker", ".Values.workerResources | default .Values.resources")
    chart(templates=deployment() + worker)

    assert apply(release(), cpu(limits="1")) == []

    assert mine() == {
        "resources": {"limits": {"cpu": "1"}},
        "workerResources": yaml.safe_load(SIZED)["resources"],
    }


def test_autoscalers_targets_keep_their_types():
    values = "autoscaling: {enabled: true}\nport: 80\ntriggers: []\n"
    chart(values=SIZED + values, templates=deployment() + AUTOSCALERS)
    scalers = (
        ObjectChange("HorizontalPodAutoscaler", "prod", "web", {HPA_TARGET: 40}),
        ObjectChange(
            "ScaledObject", "prod", "web", {("spec", "triggers", 0, "metadata", "value"): "40"}
        ),
    )
    text = 'triggers:\n- {type: cpu, metadata: {value: "80"}}\n'

    assert apply(release(text), cpu(requests="200m", also=scalers)) == []

    assert mine() == {
        "triggers": [{"type": "cpu", "metadata": {"value": "40"}}],
        "resources": {"requests": {"cpu": "200m"}},
        "autoscaling": {"targetCPUUtilizationPercentage": 40},
    }


def test_a_change_is_made_whole_or_not_at_all():
    fixed = AUTOSCALERS.replace(".targetCPUUtilizationPercentage | default ", "")
    worker = deployment("worker", ".Values.worker.resources")
    chart(
        values=SIZED + "autoscaling: {on: 1}\nworker: {}\n", templates=deployment() + worker + fixed
    )
    hpa = ObjectChange("HorizontalPodAutoscaler", "prod", "web", {HPA_TARGET: 40})

    (reason,) = apply(release(), cpu(requests="200m", also=[hpa]), cpu("worker", limits="1"))

    assert "averageUtilization of HorizontalPodAutoscaler web" in reason
    assert mine() == {"worker": {"resources": {"limits": {"cpu": "1"}}}}


def test_random_values_are_allowed_for_and_side_effects_are_not():
    random = """---
apiVersion: v1
kind: Secret
metadata: {name: "s-{{ randAlpha 8 | lower }}"}
stringData:
  password: {{ randAlpha 20 }}
  tuned: {{ if .Values.worker.resources }}hunter2{{ else }}none{{ end }}
"""
    notes = (
        "{a: {{ randAlpha 9 | sha256sum | quote }}, b: {{ toJson .Values | sha256sum | quote }} }"
    )
    worker = deployment("worker", ".Values.worker.resources")
    chart(values=SIZED + "worker: {}\n", templates=deployment(notes=notes) + worker + random)

    (reason,) = apply(release(), cpu(limits="1"), cpu("worker", limits="1"))

    assert "would also change stringData.tuned of Secret" in reason
    assert "hunter2" not in reason
    assert mine() == {"resources": {"limits": {"cpu": "1"}}}


def test_values_that_the_schema_refuses_are_not_written():
    chart()
    schema = {"properties": {"resources": {"properties": {"limits": {"required": ["cpu"]}}}}}
    write({"web/values.schema.json": json.dumps(schema)})

    (reason,) = apply(release(), cpu(limits=None))

    assert "does not take the new values" in reason
    assert mine() is None


def test_an_anchor_that_another_workload_uses_is_left_alone():
    chart(
        values="worker: {}\n",
        templates=deployment() + deployment("worker", ".Values.worker.resources"),
    )
    text = "resources: &size {limits: {cpu: 200m}}\nworker: {resources: *size}\n"

    (reason,) = apply(release(text), cpu(limits="1"))

    assert "&size" in reason
    assert Path("mine.yaml").read_text() == text


def test_a_missing_container_is_named():
    chart()

    reasons = apply(release(), cpu(container="istio-proxy", limits="1"))

    assert "has no containers[istio-proxy]" in reasons[0]


@pytest.mark.parametrize("packed", [False, True])
def test_an_umbrella_chart_gets_the_key_below_the_alias(packed):
    chart("shop/charts/web")
    if packed:
        shutil.make_archive("web", "gztar", "shop/charts", "web")
        shutil.rmtree("shop/charts/web")
        Path("web.tar.gz").rename("shop/charts/web-1.0.0.tgz")
    head = "dependencies: [{name: web, version: 1.0.0, alias: front}]\n"
    chart("shop", values="# ours\n", templates="\n", head=head)

    (umbrella,) = found("prod/shop-web")
    assert apply(umbrella, cpu(requests="300m")) == []

    text = "# ours\nfront:\n  resources:\n    requests:\n      cpu: 300m\n"
    assert Path("shop/values.yaml").read_text() == text


def test_a_subcharts_default_limit_is_removed():
    chart("shop/charts/web")
    chart("shop", values="", templates="\n")

    assert apply(release(path="shop"), cpu(limits=None)) == []

    rendered = resources_by_helm("shop", "-f", "mine.yaml")
    assert rendered["shop-web", "app"]["limits"] == {"memory": "64Mi"}
