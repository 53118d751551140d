"""A file that SOPS has encrypted is never edited, and neither is the rest of that change."""

import json
from pathlib import Path

import pytest
import yaml

from tests.gitops.folders import autoscaler, change, cpu, repository, save, workload
from tests.support import charts
from throttlewatch.gitops.diff import unified_diff

SECRET = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]"
SOPS = {"sops": {"mac": SECRET, "encrypted_regex": "^token$", "version": "3.9.4"}}
VALUES = {"resources": {"limits": {"cpu": "300m"}}, "token": SECRET}
FLUX = {
    "apiVersion": "helm.toolkit.fluxcd.io/v2",
    "kind": "HelmRelease",
    "metadata": {"name": "eu", "namespace": "shop"},
    "spec": {"chart": {"spec": {"chart": "web"}}, "values": VALUES},
}
ARGO = {
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "Application",
    "metadata": {"name": "eu"},
    "spec": {
        "destination": {"namespace": "shop"},
        "source": {"path": "web", "helm": {"valuesObject": VALUES}},
    },
}
WEB = workload("eu-web")
CHANGE = change({cpu(): "700m"}, "eu-web", target=40)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "git").mkdir()
    charts.work_in(tmp_path / "git", monkeypatch)
    save({"scalers/hpa.yaml": autoscaler("eu-web")})


def assert_left_alone():
    edits = repository(CHANGE).edit([CHANGE])

    assert unified_diff(edits) == ""
    assert ["SOPS" in each.reason for each in edits.left_alone] == [True]


@pytest.mark.parametrize(
    "files",
    [
        {"web/values-prod.yaml": VALUES | SOPS},
        {"web/values-prod.json": json.dumps(VALUES | SOPS)},
        {"web/values-prod.yaml": yaml.safe_dump(VALUES | SOPS).replace("300m", SECRET)},
        {"web/values.yaml": VALUES | SOPS},
        {"release.yaml": FLUX | SOPS},
        {"release.yaml": [FLUX, {"apiVersion": "v1", "kind": "Secret"} | SOPS]},
        {"release.json": json.dumps(ARGO | SOPS)},
    ],
    ids=range(7),
)
def test_helm_values(files):
    charts.chart()
    save(files)

    assert_left_alone()


@pytest.mark.parametrize(
    "files",
    [
        {"web.json": json.dumps(WEB | SOPS)},
        {"web.yaml": WEB, "scalers/hpa.yaml": autoscaler("eu-web") | SOPS},
        {"a/web.yaml": WEB | SOPS, "a/kustomization.yaml": {"resources": ["web.yaml"]}},
        {
            "a/web.yaml": WEB,
            "a/patch.yaml": WEB | SOPS,
            "a/kustomization.yaml": {
                "resources": ["web.yaml"],
                "patches": [{"path": "patch.yaml"}],
            },
        },
    ],
    ids=range(4),
)
def test_manifests_and_kustomize_patches(files):
    save(files)

    assert_left_alone()


def test_an_encrypted_kustomization():
    save({"a/web.yaml": WEB, "a/kustomization.yaml": {"resources": ["web.yaml"]} | SOPS})

    assert repository(CHANGE).edit([CHANGE]).files == []


def test_values_beside_a_file_of_passwords_are_still_edited():
    charts.chart()
    plain = {"resources": VALUES["resources"], "sops": {"enabled": True}}
    save({"web/values-prod.yaml": plain, "web/values-secret.yaml": {"token": SECRET} | SOPS})

    edits = repository(CHANGE).edit([CHANGE])

    assert [Path(each.path).name for each in edits.files] == ["hpa.yaml", "values-prod.yaml"]
