"""`audit -f`, on manifests as people save them."""

import json
import subprocess

import pytest

from tests.support.daemon import run
from tests.support.inventory import read_manifests
from tests.support.programs import ROOT, need
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.run import run_checks
from throttlewatch.errors import UserError
from throttlewatch.manifests import files

CHART = ROOT / "deploy/helm/throttlewatch"
WEB = """\
# Größe
---
---
apiVersion: serving.knative.dev/v1
kind: Service
spec: {selector: 7}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
spec:
  template:
    metadata: {labels: {version: 1.0, since: 2026-01-01}}
    spec:
      containers:
        - &base
          name: app
          resources:
            requests: {cpu: 0.5, memory: 1e8}
            limits:
              memory: 256Mi
        - <<: *base
          name: other
          resources: {limits: {cpu: 2}}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def findings(tmp_path, data):
    (tmp_path / "web.yaml").write_bytes(data)
    result = run_checks(read_manifests([str(tmp_path / "web.yaml")], "default"))
    return [(finding.id, finding.name) for finding in result.findings]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(tmp_path, encoding, ending):
    data = WEB.replace("\n", ending).encode(encoding)

    assert findings(tmp_path, data) == [("limit-without-request", "web")]


def test_typed_lists_and_json_one_after_another(tmp_path):
    def pods(name):
        item = {"metadata": {"name": name}, "spec": {"containers": [{"name": "app"}]}}
        return json.dumps({"kind": "PodList", "items": [item]}, indent="\t")

    found = findings(tmp_path, (pods("a") + pods("b")).encode())

    assert found == [("no-requests", "a"), ("no-requests", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WEB.replace("256Mi", "256MiB"), r"line 23: .*limits.memory: '256MiB' is not a quantity"),
        (WEB.replace("  name: web", "  name: [web"), r"line 12: broken YAML: .* from line 11"),
        (WEB.replace("  name: web", "\tname: web"), r"line 11: broken YAML"),
        (WEB.replace("name: web", "name: {{ .Name }}"), r"line 11: .*helm template"),
        (WEB.replace("  template:", "  replicas: many\n  template:"), r"line 14: spec.replicas"),
        (WEB.replace("  name: web\n", ""), r"line 8: this Deployment has no metadata.name"),
        ('{"kind": "Pod",\n"spec": {"containers":\n 3}}', r"line 2: spec.containers: .* list"),
        ('{"kind": "Pod",\n"spec": }}', r"line 2: broken JSON"),
        ("a: b\nc: \x00\x01 and more\n", r"line 2: it holds a control character"),
        ("[" * 100_000, r"line 1: .*nest"),
        ("- " * 101, r"line 1: it is nested deeper than 100"),
        (BOMB, r"line \d+: its aliases expand to over 500,000"),
        ("a: &a [*a]", r"line 1: the alias \*a has no anchor"),
        ("a: 1\nb: {<<: 3}", r"line 2: broken YAML: expected a mapping"),
        ("replicas: 3", r"found no Kubernetes object"),
    ],
    ids=range(15),
)
def test_bad_input_gets_the_file_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        findings(tmp_path, text.encode())

    assert "web.yaml" in str(refusal.value)


def test_foreign_tags_and_an_anchor_that_is_used_again(tmp_path):
    text = "a: &base !Ref [!!python/name:os.system x]\nb: &base !vault y\n---\n" + WEB

    assert findings(tmp_path, text.encode()) == [("limit-without-request", "web")]


def test_a_file_past_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)

    with pytest.raises(UserError, match="split it"):
        findings(tmp_path, WEB.encode())


def test_exit_status_and_ignoring():
    def status(*options, text=WEB):
        return run("audit", "-f", "-", *options, input=text).returncode

    muted = WEB.replace(
        "annotations:", "annotations: {throttlewatch/audit-ignore: limit-without-request}"
    )
    strict = "--fail-on=warning"

    assert [status(), status(strict), status(strict, text=muted)] == [0, 3, 0]
    assert status(strict, "--ignore=no-prestop,limit-without-request") == 0
    assert (status("--ignore=no-such"), status(text="[")) == (2, 1)


def test_the_output_says_what_was_not_checked_and_keeps_names_text():
    odd = WEB.replace("name: web", r'name: "[red]\e[2J"')

    text = run("audit", "-f", "-", input=odd).stdout
    document = json.loads(run("audit", "-f", "-", "-o", "json", input=WEB).stdout)

    assert r"Deployment default/[red]\x1b[2J" in text
    assert "Not checked (the files hold no Node): request-fits-no-node," in text
    assert list(document["findings"][0])[:7] == [
        "id",
        "severity",
        "namespace",
        "kind",
        "name",
        "message",
        "fix",
    ]
    assert {"id": "pod-pending", "reason": "the files hold no Pod"} in document["not_checked"]


@pytest.mark.parametrize("values", sorted(CHART.glob("ci/*.yaml")), ids=lambda path: path.stem)
def test_our_own_chart_is_clean(tmp_path, values):
    rendered = subprocess.check_output(
        [need("helm"), "template", CHART, "-f", values, "--kube-version=1.34"]
    )

    assert b"kind: DaemonSet" in rendered
    assert findings(tmp_path, rendered) == []


def test_every_check_is_documented():
    text = (ROOT / "docs/audit.md").read_text()

    assert [check.id for check in CHECKS if f"| `{check.id}` |" not in text] == []


ALIASED = "a: &a [" + "x," * 999 + "]\nb: [" + "*a," * 300 + "]\n"
DEEP = "[" * 60 + "%s" + "]" * 60


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ALIASED}---\n{ALIASED}", "line 5: its aliases expand to over"),
        ("a: &a " + "word " * 40_000 + "\nb: [" + "*a," * 200 + "]", "its aliases expand to over"),
        (f"a: &a {DEEP % 1}\nb: {DEEP % '*a'}", "line 2: it is nested deeper than 100"),
        (
            '{"kind": "Pod", "x":\n' + DEEP % (DEEP % 1) + "}",
            "line 2: it is nested deeper than 100",
        ),
        ('{"kind": "List", "items": [\n' + DEEP % (DEEP % 1) + "]}", "line 2: it is nested deeper"),
    ],
    ids=["across documents", "a long text", "depth through an alias", "depth in JSON", "in a List"],
)
def test_the_limits_count_what_the_whole_file_expands_to(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        findings(tmp_path, text.encode())
