"""`audit -f` on kustomizations and charts."""

import http.server
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
import yaml

from tests.audit.folders import BLOCKED, LINE, SOUND, audit, places, report, write
from tests.support.manifests import budget, container, deployment, node
from tests.support.programs import need
from throttlewatch.errors import UserError

pytestmark = pytest.mark.usefixtures("in_a_folder")
BASE = {"base/kustomization.yaml": {"resources": ["all.yaml"]}, "base/all.yaml": BLOCKED}
CHART = {
    "web/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
    "web/values.yaml": {"replicas": 1},
    "web/templates/all.yaml": BLOCKED.replace("replicas: 1", "replicas: {{ .Values.replicas }}"),
}


@pytest.fixture
def programs(monkeypatch):
    folders = [os.path.dirname(need(name)) for name in ("kubectl", "helm")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))


@pytest.fixture
def remote():
    """The URL of a manifest, and the requests that it got."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(BLOCKED.encode())

        def log_message(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/all.yaml", asked
        server.shutdown()


def test_overlays_are_separate_environments_and_point_to_their_base(programs):
    patch = {key: deployment()[key] for key in ("apiVersion", "kind")}
    patch |= {"metadata": {"name": "web"}, "spec": {"replicas": 3}}
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    write(BASE)
    write(
        {
            "dev/kustomization.yml": {"resources": ["../base"]},
            "dev/old-patch.yaml": patch,
            "test/Kustomization": {"bases": ["../base"]},
            "prefixed/kustomization.yaml": {"resources": ["../base"], "namePrefix": "a-"},
            "prod/kustomization.yaml": {"resources": ["../base"], "components": ["../ha"]},
            "ha/kustomization.yaml": component | {"patches": [{"path": "replicas.yaml"}]},
            "ha/replicas.yaml": patch,
            "spare/kustomization.yaml": component,
        }
    )

    findings, reasons = report()

    assert [each["name"] for each in findings] == ["web", "a-web"]
    assert places(findings) == [
        ("base/all.yaml", LINE, "./dev", "./test"),
        ("base/all.yaml", LINE, "./prefixed"),
    ]
    assert [reason.partition(":")[0] for reason in reasons] == [
        "./dev/old-patch.yaml",
        "./spare/kustomization.yaml",
    ]


def test_plain_files_describe_the_cluster_of_a_build(programs):
    large = deployment(replicas=1, app=container("64"))
    write(BASE | {"base/all.yaml": large, "node.yaml": node("a"), "sound.yaml": SOUND})
    write({"pdb.yaml": budget(minAvailable=1)})

    document = json.loads(audit("-ojson")[1])

    found = {(each["id"], each["name"]) for each in document["findings"]}
    assert found == {("request-fits-no-node", "web"), ("pdb-blocks-eviction", "web")}
    assert [each for each in document["not_checked"] if "selects" in each["reason"]] == []


@pytest.mark.parametrize(
    "content",
    [
        {"resources": ["URL"]},
        {"Resources": ["URL"]},
        {"bases": ["URL//base?ref=v1"]},
        {"components": ["URL"]},
        {"patches": [{"path": "URL"}]},
        {"patchesStrategicMerge": ["URL"]},
        {"configMapGenerator": [{"name": "a", "files": ["key=URL"]}]},
        {"openapi": {"path": "URL"}},
        {"transformers": ["plugin.yaml"]},
        {"transformers": ["apiVersion: builtin\nkind: PatchTransformer\npath: URL\n"]},
    ],
    ids=range(10),
)
def test_nothing_is_fetched_through_a_base(programs, remote, content):
    url, asked = remote
    plugin = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}}
    write(
        {
            "base/kustomization.yaml": json.dumps(content).replace("URL", url),
            "base/plugin.yaml": plugin | {"path": url},
            "prod/kustomization.yaml": {"resources": ["../base"]},
        }
    )

    _, [reason] = report(paths=["prod"])

    assert f"would fetch {url}" in reason
    assert asked == []


@pytest.mark.parametrize("base", ["github.com/a/b", "git@host.example:a/b", "ssh://host.example/a"])
def test_git_bases_are_remote(monkeypatch, base):
    monkeypatch.setenv("PATH", "")
    write({"kustomization.yaml": {"resources": [base]}})

    assert f"would fetch {base}; allow it with --allow-remote" in report()[1][0]


def test_a_remote_base_is_fetched_when_asked(programs, remote):
    write({"a/kustomization.yaml": {"resources": [remote[0]]}})

    findings, _ = report("--allow-remote", paths=["a/kustomization.yaml"])

    assert places(findings) == [("a/kustomization.yaml", None, "a")]


def test_no_exec_function_runs(programs):
    function = {"config.kubernetes.io/function": "exec: {path: ./run}"}
    plugin = {"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a", "annotations": function}}
    write({"kustomization.yaml": {"generators": ["a.yaml"]}, "a.yaml": plugin})
    write({"run": f"#!/bin/sh\ntouch {Path.cwd()}/ran\n"})
    os.chmod("run", 0o755)

    assert "plugins disabled" in report()[1][0]
    assert not Path("ran").exists()


def test_charts_in_a_kustomization_are_inflated_only_when_asked(programs):
    write({f"charts/{name}": content for name, content in CHART.items()})
    write({"kustomization.yaml": {"helmCharts": [{"name": "web"}]}})

    [], [reason] = report()
    findings, reasons = report("--kustomize-arg=--enable-helm")

    assert reason.endswith("allow it with --kustomize-arg=--enable-helm")
    # kustomize 5.7 cannot use helm 4, and fails once it runs it.
    assert findings or "helm version" in reasons[0]


def test_plugins_and_files_outside_when_asked(programs, monkeypatch):
    plugin = {"apiVersion": "a/v1", "kind": "Maker", "metadata": {"name": "a"}}
    write({"a/kustomization.yaml": {"generators": ["../maker.yaml"]}, "maker.yaml": plugin})
    write({"plugins/a/v1/maker/Maker": f"#!/bin/sh\ncat <<END\n{BLOCKED}END\n"})
    os.chmod("plugins/a/v1/maker/Maker", 0o755)
    monkeypatch.setenv("KUSTOMIZE_PLUGIN_HOME", str(Path.cwd() / "plugins"))
    outside = "--kustomize-arg=--load-restrictor=LoadRestrictionsNone"

    assert "plugins disabled" in report(outside)[1][0]
    findings, _ = report(outside, "--kustomize-arg=--enable-alpha-plugins")
    assert places(findings) == [("./a/kustomization.yaml", None, "./a")]


def test_a_base_that_only_an_unused_component_names_is_built(programs):
    write({"base/kustomization.yaml": {"resources": ["system:all.yaml"]}})
    write({"base/system:all.yaml": BLOCKED})
    write({"spare/kustomization.yaml": {"kind": "Component", "resources": ["../base"]}})

    assert places(report()[0]) == [("base/system:all.yaml", LINE, "./base")]


def test_a_dependency_is_added_when_asked(programs, monkeypatch):
    needs = [{"name": "shop", "version": "1.0.0", "repository": "file://../web"}]
    chart = {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": needs}
    write(CHART | {"all/Chart.yaml": chart | {"kubeVersion": "1.29.x"}})
    for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME"):  # or it updates this user's repositories
        monkeypatch.setenv(name, str(Path.cwd() / ".helm"))

    options = "--helm-arg=--dependency-update", "--helm-arg=--kube-version=1.29"

    assert places(report(*options, paths=["all"])[0]) == [("all/Chart.yaml", None, "all")]


def test_a_failed_build_gives_the_cause_and_no_secret(programs):
    secret = {"secretGenerator": [{"name": "a", "literals": ["password=hunter2", "oops"]}]}
    write({"a/kustomization.yaml": secret})
    write(
        {"b/kustomization.yaml": {"resources": ["https://me:hunter2@host.example/a?token=hunter2"]}}
    )
    write({"c/kustomization.yaml": {"resources": ["gone.yaml"]}})
    write({"d/kustomization.yaml": {"resources": ["."]}})

    _, reasons = report()

    causes = ["literal sources", "host.example/a", "gone.yaml, which does not exist", "cycle"]
    assert [cause in reason for cause, reason in zip(causes, reasons, strict=True)] == [True] * 4
    assert "hunter2" not in str(reasons)


def test_without_the_programs_it_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(BASE | CHART | {"sound.yaml": SOUND})

    status, text = audit()

    assert status == 1
    assert "neither kustomize nor kubectl is on PATH" in " ".join(text.split())
    assert "helm is not on PATH" in text
    assert text.endswith("No findings in 1 workload; 2 unreadable files not checked.\n")


def test_a_chart_is_rendered_with_its_values(programs):
    write(CHART | {"a,b.yaml": {"replicas": 3}})

    findings, reasons = report("-n", "shop")

    assert (places(findings), reasons) == ([("web/templates/all.yaml", LINE + 1, "./web")], [])
    assert findings[0]["namespace"] == "shop"
    assert report("--values=a,b.yaml") == report("--helm-arg=--set=replicas=2") == ([], [])
    with pytest.raises(UserError, match="--values is for one chart"):
        report("--values=a,b.yaml", paths=["a,b.yaml"])


def test_an_archive_and_a_release_name(programs):
    named = yaml.dump(deployment("NAME", app={"name": "a"})).replace("NAME", "{{ .Release.Name }}")
    write(CHART | {"web/templates/all.yaml": named})
    subprocess.run(["helm", "package", "web"], check=True, capture_output=True)

    [finding], _ = report("--helm-arg=--name-template=mine", paths=["shop-1.0.0.tgz"])

    assert (finding["name"], finding["file"]) == ("mine", "shop-1.0.0.tgz")


def test_helm_downloads_neither_schemas_nor_dependencies(programs, remote):
    url, asked = remote
    write(CHART | {"web/values.schema.json": json.dumps({"$ref": url})})
    findings, _ = report()
    needs = {"dependencies": [{"name": "db", "version": "1.0.0", "repository": url}]}
    write({"web/Chart.yaml": CHART["web/Chart.yaml"] | needs})

    _, [reason] = report()

    assert len(findings) == 1
    assert "missing in charts/ directory: db" in reason
    assert asked == []
