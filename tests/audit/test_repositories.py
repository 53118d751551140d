"""`audit -f` on folders: bad files, odd kinds and SARIF."""

import json
import os

import pytest

from tests.audit.folders import BLOCKED, LINE, SOUND, audit, places, report, write
from tests.support.manifests import budget, deployment
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.sarif import TITLES

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (SOUND.replace("replicas: 2", "replicas: ${N:=2}"), "spec.replicas"),
        ("kind: [Pod\n", "broken YAML"),
        ("kind: Pod\n\x00\n", "control character"),
        ("kind: Pod\nmetadata:\n  name: {{ .Name }}\n", "helm template"),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("together", [False, True])
def test_a_bad_file_or_document_costs_only_itself(bad, cause, together):
    write({"a.yaml": f"{bad}---\n{BLOCKED}"} if together else {"a.yaml": bad, "b.yaml": BLOCKED})

    findings, [reason] = report()

    after = LINE + bad.count("\n") + 1
    assert places(findings) == [("./a.yaml", after) if together else ("./b.yaml", LINE)]
    assert reason.startswith("./a.yaml, line ")
    assert cause in reason


def test_links_to_nothing_pipes_and_costly_files_are_listed():
    aliases = "a: &a [" + "1," * 999 + "]\nb: [" + "*a," * 900 + "]"
    write({"c.yaml": aliases, "d.yaml": BLOCKED})
    os.symlink("gone", "a.yaml")
    os.mkfifo("b.yaml")

    findings, reasons = report()

    assert places(findings) == [("./d.yaml", LINE)]
    listed = [reason.partition(":")[0] for reason in reasons]
    assert listed == ["./a.yaml", "./b.yaml", "./c.yaml, line 2"]


def test_what_is_not_checked_is_in_the_summary_and_fails_the_job():
    write({"a.yaml": SOUND, "old/b.yaml": "[", "c.yaml": SOUND.replace("Deployment", "Deploymnt")})

    status, text = audit()

    assert status == audit("--fail-on=never")[0] == 1
    assert text.endswith("; 1 unreadable file and 1 other item not checked.\n")
    assert audit("--fail-on-unchecked=never")[0] == audit("--exclude=old/")[0] == 0
    assert audit("--exclude=b.*", "--fail-on-unchecked=any")[0] == 1
    write({"d.yaml": BLOCKED})
    assert audit()[0] == 3


@pytest.mark.parametrize(
    ("version", "kind", "spec", "said"),
    [
        ("apps/v1", "deployment", {}, "did you mean Deployment?"),
        ("apps/v1", "Statefullset", {}, "did you mean StatefulSet?"),
        ("policy/v1", "PodDistruptionBudget", {}, "did you mean PodDisruptionBudget?"),
        ("argoproj.io/v1alpha1", "rollout", {}, "did you mean Rollout?"),
        ("app/v1", "Deployment", {}, "did you mean apps/v1?"),
        ("apps/v1", None, {}, "has no kind"),
        ("serving.knative.dev/v1", "Service", deployment()["spec"], "seems to make pods"),
        ("postgresql.cnpg.io/v1", "Cluster", {"instances": 3}, "seems to make pods"),
        ("a.example/v1", "Cache", {"a": [{"resources": {"limits": {"cpu": 1}}}]}, "make pods"),
        ("monitoring.coreos.com/v1", "Prometheus", {}, "seems to make pods"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", {"chart": {}}, "seems to make pods"),
        ("monitoring.coreos.com/v1", "PodMonitor", {"selector": {}}, None),
        ("kyverno.io/v1", "ClusterPolicy", {"pattern": {"containers": []}}, None),
        ("v1", "PersistentVolume", {}, None),
        ("v1", "ServiceAccount", {}, None),
        ("policy/v1", "PDB", {}, "did you mean PodDisruptionBudget?"),
    ],
)
def test_kinds_that_cannot_be_checked(version, kind, spec, said):
    write({"a.yaml": {"apiVersion": version, "kind": kind, "metadata": {}, "spec": spec}})

    assert [said in reason for reason in report()[1]] == [True] * bool(said)


def test_lines_in_json_lists():
    items = [budget(minAvailable=1), deployment(replicas=1), deployment("bad", replicas="x")]
    write({"a.json": '{"kind": "List", "items": [\n' + ",\n".join(map(json.dumps, items)) + "]}"})

    findings, [reason] = report()

    assert places(findings) == [("./a.json", 3)]
    assert reason.startswith("./a.json, line 4: spec.replicas")


def test_sarif_has_paths_from_the_repository_root_lines_and_rules(monkeypatch):
    write({".git/HEAD": "", "my apps/web.yaml": BLOCKED, "my apps/bad.yaml": "a: 1\nb: c: d\n"})
    monkeypatch.chdir("my apps")

    status, text = audit("-osarif")

    [run] = json.loads(text)["runs"]
    found = []
    for result in run["results"]:
        place = result["locations"][0]["physicalLocation"]
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        found.append(
            (result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"])
        )
    assert (status, json.loads(text)["version"]) == (3, "2.1.0")
    assert found == [
        ("pdb-blocks-eviction", "my%20apps/web.yaml", LINE),
        ("not-checked", "my%20apps/bad.yaml", 2),
    ]
    assert "the files hold no Node" in str(run["invocations"])


def test_every_check_has_a_title_for_sarif():
    assert [check.id for check in CHECKS if check.id not in TITLES] == []
