"""`audit -f` on folders: bad files, odd kinds, kustomizations, charts and SARIF."""

import gc
import http.server
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support.manifests import budget, container, deployment, node
from tests.support.programs import need
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.sarif import TITLES
from throttlewatch.cli import audit as command
from throttlewatch.cli.main import cli
from throttlewatch.errors import UserError

BLOCKED = yaml.dump_all([budget(minAvailable=1), deployment(replicas=1)])
LINE = BLOCKED.split("\n").index("---") + 2  # of the Deployment
SOUND = yaml.dump(deployment("sound"))
BASE = {"base/kustomization.yaml": {"resources": ["all.yaml"]}, "base/all.yaml": BLOCKED}
CHART = {
    "web/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
    "web/values.yaml": {"replicas": 1},
    "web/templates/all.yaml": BLOCKED.replace("replicas: 1", "replicas: {{ .Values.replicas }}"),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "configure_logs", lambda level: None)
    yield
    gc.enable()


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


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else yaml.dump(content))


def audit(*options, paths=(".",)):
    arguments = ["audit", *(f"--filename={path}" for path in paths), *options]
    result = CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


def report(*options, **more):
    """The findings, and the inputs that were not checked."""
    document = json.loads(audit("-ojson", *options, **more)[1])
    return document["findings"], [e["reason"] for e in document["not_checked"] if "file" in e]


def places(findings):
    return [(each["file"], each["line"], *each["built_from"]) for each in findings]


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
    assert [reason.partition(":")[0] for reason in reasons] == ["./a.yaml", "./b.yaml", "./c.yaml"]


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
