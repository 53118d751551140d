"""With a real API server, the files are held against its objects and rendered with its APIs."""

import pytest
import yaml

from tests.gitops import deployed, layers
from tests.gitops.deployed import checkout, plan, reasons, sizes
from tests.gitops.layers import LIMIT, SIZES, TARGET
from tests.support import manifests as make

NAMESPACES = [f"files-{each}" for each in ("apis", "target", "memory", "paused", "rolling")]


def history():
    fleet = deployed.Fleet()
    for each in NAMESPACES:
        fleet.workload(each, "web", deployed.app())
    return fleet


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def deploy(cluster, namespace, own=SIZES, change=lambda text: text):
    # The nodes of other tests are none of its business.
    web = change(layers.DEPLOYMENT % own).replace(
        "  containers:", "  schedulerName: none\n      containers:"
    )
    cluster.namespace(namespace)
    objects = yaml.safe_load(web), yaml.safe_load(layers.HPA % own)
    cluster.kubectl(f"-n{namespace}", "create", "-f-", stdin=make.as_list(*objects))
    return web, f"--kubeconfig={cluster.kubeconfig}"


def test_a_chart_is_rendered_with_the_clusters_version_and_kinds(server, cluster, repo):
    web, given = deploy(cluster, "files-apis")
    files = layers.chart("chart") | {"app.yaml": layers.application("files-apis", path="chart")}
    asks = (
        '(.Capabilities.APIVersions.Has "batch/v1/CronJob")'
        ' (eq .Capabilities.KubeVersion.Minor "34")'
    )
    files["chart/templates/hpa.yaml"] = (
        f"{{{{ if and {asks} }}}}\n{files['chart/templates/hpa.yaml']}{{{{ end }}}}"
    )
    files["chart/templates/web.yaml"] = web.replace(
        "100m", "{{ .Values.resources.requests.cpu }}"
    ).replace("200m", "{{ .Values.resources.limits.cpu }}")
    checkout(repo, files)

    plan(server, repo, "files-apis", given)

    assert deployed.lookup(repo, "chart/values.yaml#scaling.cpu") == 40


def test_a_request_stays_if_the_hpa_runs_with_another_target(server, cluster, repo):
    web, given = deploy(cluster, "files-target", SIZES | {TARGET: 50})
    checkout(repo, layers.manifests("apps") | {"apps/web.yaml": web})

    found, _ = plan(server, repo, "files-target", given)

    assert sizes(deployed.kustomize(repo, "apps")) == (0.1, 0.7, 70)
    assert "runs with 50% of cpu, and the files give 70%" in found["changes"][0]["warnings"][0]


def test_the_cluster_shows_a_layer_that_only_sets_memory(server, cluster, repo):
    _, given = deploy(
        cluster, "files-memory", change=lambda text: f"{text}              memory: 1Gi\n"
    )
    checkout(repo, layers.manifests("apps"))

    found, changed = plan(server, repo, "files-memory", given)

    assert changed == []
    assert "memory limit is none in the files, and runs as 1Gi" in reasons(found)[0]


def test_a_paused_workload_is_edited_with_a_warning(server, cluster, repo):
    web, given = deploy(cluster, "files-paused", change=lambda text: f"{text}  paused: true\n")
    checkout(repo, layers.manifests("apps") | {"apps/web.yaml": web})

    found, changed = plan(server, repo, "files-paused", given)

    assert changed == ["apps/hpa.yaml", "apps/web.yaml"]
    assert "It is paused" in str(found["changes"][0]["warnings"])


def test_pods_that_still_have_the_old_limit_are_no_all_clear(server, cluster, repo):
    web, given = deploy(
        cluster, "files-rolling", SIZES | {LIMIT: "1"}, lambda text: f"{text}  paused: true\n"
    )
    checkout(repo, layers.manifests("apps") | {"apps/web.yaml": web})

    found, changed = plan(server, repo, "files-rolling", given)

    assert changed == []
    assert "still throttled, although its spec has a limit of 1. It is paused" in reasons(found)[0]
