"""What could not be read is listed if it may bear on an autoscaler."""

import os
from pathlib import Path

import pytest
import yaml

from tests.gitops.folders import autoscaler, change, cpu, repository, save, workload
from tests.support import charts
from throttlewatch.errors import UserError
from throttlewatch.kube.model.owners import WorkloadKey

HPA = yaml.safe_dump(autoscaler())
KEDA = """\
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - {type: cpu, metricType: Utilization, metadata: {value: "70"}}
    - {type: prometheus, metadata: {query: 'up{job=~"web$"}'}}
"""
CONFLICT = "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> theirs\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    charts.work_in(tmp_path, monkeypatch)
    save({"web.yaml": workload()})


def unread():
    web = WorkloadKey("", "shop", "Deployment", "web")
    return [os.path.normpath(each) for each in repository(change({cpu(): "1"})).unread(web)]


@pytest.mark.parametrize(
    "text",
    [
        HPA.replace("maxReplicas: 5", "maxReplicas: ${MAX}"),
        HPA.replace("80", "${TARGET}"),
        HPA.replace("    name: web", "    name: ${APP}"),
        HPA.replace("name: cpu", "name: ${RESOURCE}"),
        HPA.replace("metadata:", "metadata:\n  namespace: ${NAMESPACE}"),
        HPA.replace("autoscaling/v2", "${API}"),
        HPA.replace("HorizontalPodAutoscaler", "ENC[AES256_GCM,data:eA==]"),
        HPA.replace("metadata:\n  name:", "metadata:\n  generateName:"),
        HPA + CONFLICT,
        HPA + "---\n" + HPA.replace("maxReplicas: 5", "maxReplicas: ${MAX}"),
        KEDA.replace('"70"', '"${TARGET}"'),
        "kind: HelmRelease\n" + CONFLICT,
        HPA.replace("    name: web", "    name: __APP__"),
        HPA.replace("80", "#@ data.values.target"),
        HPA.replace("type: Resource", "type: ${TYPE}"),
        yaml.safe_dump(
            {
                "apiVersion": "template.openshift.io/v1",
                "kind": "Template",
                "objects": [autoscaler()],
            }
        ),
        "\0GITCRYPT\0\1\2",
        KEDA.replace("type: cpu", "type: '${TRIGGER}'"),
        KEDA.replace('{value: "70"}', "{}"),
    ],
    ids=range(19),
)
def test_an_autoscaler_that_cannot_be_read(text):
    save({"other.yaml": text})

    assert unread() == ["other.yaml"]
    assert "other.yaml" in str(repository(change({cpu(): "1"})).not_checked)


@pytest.mark.parametrize(
    "text",
    [
        HPA,
        KEDA,
        "kind: ConfigMap\n" + CONFLICT,
        yaml.safe_dump(workload("cart")).replace("200m", "${CPU}"),
    ],
    ids=range(4),
)
def test_what_is_read_or_cannot_bear_on_one(text):
    save({"other.yaml": text})

    assert unread() == []


def test_builds_that_fail_a_broken_link_and_an_unused_patch():
    save({"a/kustomization.yaml": {"resources": ["gone.yaml"]}, "a/patch.yaml": HPA})
    charts.chart("chart", templates="{{ fail }}")
    Path("link.yaml").symlink_to("nowhere")

    assert unread() == ["a/kustomization.yaml", "a/patch.yaml", "chart/Chart.yaml", "link.yaml"]


@pytest.mark.parametrize(
    ("scales", "listed"), [("web", ["release.yaml"]), ("${APP}", ["release.yaml"]), ("webhook", [])]
)
def test_a_remote_chart_bears_only_on_a_workload_that_its_values_name(scales, listed):
    chart = {"spec": {"chart": "scaler", "sourceRef": {"kind": "HelmRepository", "name": "public"}}}
    release = {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "scaler"},
        "spec": {"chart": chart, "values": {"scaleTargetRef": {"name": scales}}},
    }
    save({"release.yaml": release})

    assert "release.yaml" in str(repository(change({cpu(): "1"})).not_checked)
    assert unread() == listed


@pytest.mark.parametrize(
    ("content", "counts"),
    [
        ({"resources": ["gone.yaml"], "namespace": "shop"}, True),
        ({"resources": ["gone.yaml"], "namespace": "blog"}, False),
        ({"helmCharts": [{"name": "scaler", "valuesInline": {"of": "web"}}]}, True),
        ({"helmCharts": [{"name": "redis"}]}, False),
    ],
)
def test_a_build_that_fails_bears_only_on_what_it_can_reach(content, counts):
    save({"a/kustomization.yaml": content})

    assert unread() == ["a/kustomization.yaml"] * counts


def test_a_template_that_holds_an_autoscaler():
    save({"hpa.yaml.tmpl": HPA, "hpa.yaml.bak": HPA, "settings.yaml.j2": "level: {{ level }}"})

    save({"hpa.j2": HPA})

    assert unread() == ["hpa.j2", "hpa.yaml.tmpl"]


@pytest.mark.parametrize("name", ["hpa.yaml", "hpa.yaml.j2", "chart/templates/hpa.yaml"])
def test_a_file_that_appears_meanwhile_stops_the_write(name):
    charts.chart("chart", templates="")
    read = repository(change({cpu(): "1"}))
    read.require_no_new_files()

    save({name: HPA})

    with pytest.raises(UserError, match=f"{name} has appeared"):
        read.require_no_new_files()
