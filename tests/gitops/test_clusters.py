"""Files that serve several clusters, and files that are not what runs."""

import pytest

from tests.gitops import deployed, layers
from tests.gitops.deployed import app, checkout, plan, reasons, sizes
from tests.gitops.layers import LIMIT, REQUEST, SIZES, TARGET
from tests.support.programs import need

ROOMY = {REQUEST: "2", LIMIT: "4", TARGET: 5}


def history():
    fleet = deployed.Fleet()
    for cluster, demand, usage in ("eu", 0.5, 0.1), ("us", 0.9, 0.3):
        fleet.workload("both", "web", app(demand=demand, usage=usage), cluster=cluster)
        fleet.workload("roomy", "web", app(2, 4, demand, usage), cluster=cluster)
    fleet.workload("unlike", "web", app(), cluster="eu")
    fleet.workload("unlike", "web", app(0.15, 2), cluster="us")
    for name in "alone", "scaled":
        fleet.workload(name, "web", app(), cluster="eu")
    fleet.hpa("scaled", "web", 70, cluster="eu")
    return fleet


def of_flux(cluster, namespace, path="./apps", **more):
    return {
        f"clusters/{cluster}/apps.yaml": layers.flux_kustomization(
            path, targetNamespace=namespace, **more
        )
    }


def in_cluster(repo, cluster):
    return sizes(deployed.flux(repo, f"clusters/{cluster}/apps.yaml"))


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


@pytest.mark.parametrize("declared", [False, True])
def test_a_shared_value_covers_the_neediest_cluster(declared, server, repo):
    above = of_flux("eu", "both") | of_flux("us", "both") if declared else {}
    checkout(repo, layers.manifests("apps") | above)

    found, changed = plan(server, repo, "both")

    assert changed == ["apps/hpa.yaml", "apps/web.yaml"]
    assert sizes(deployed.kustomize(repo, "apps")) == (0.33, 0.9, 21)
    assert [each["cluster"] for each in found["changes"]] == ["us"]
    assert "also serve cluster eu" in str(found["changes"][0]["warnings"])


def test_a_shared_value_comes_down_only_as_far_as_all_allow_and_never_for_one(server, repo):
    checkout(repo, {"web.yaml": layers.DEPLOYMENT % ROOMY})

    for_one, changed = plan(server, repo, "roomy", "--downsize", "--cluster=eu")
    assert changed == []
    assert "also serve cluster us" in reasons(for_one)[0]

    plan(server, repo, "roomy", "--downsize")
    assert 0.3 < sizes((repo / "web.yaml").read_text())[0] < 0.5


def test_each_cluster_with_its_own_overlay_gets_its_own_values(server, repo):
    files = layers.manifests("base")
    for cluster in "eu", "us":
        files[f"{cluster}-apps/kustomization.yaml"] = {"resources": ["../base"]}
        files |= of_flux(cluster, "both", f"./{cluster}-apps")
    checkout(repo, files)

    _, changed = plan(server, repo, "both")

    assert (in_cluster(repo, "eu"), in_cluster(repo, "us")) == ((0.11, 0.5, 64), (0.33, 0.9, 21))
    assert not any(each.startswith("base/") for each in changed)


def test_a_folder_that_another_cluster_patches_is_overridden_and_not_edited(server, repo):
    theirs = of_flux("us", "unlike", patches=layers.patches({REQUEST: "150m", LIMIT: "2"}))
    checkout(repo, layers.manifests("apps") | of_flux("eu", "unlike") | theirs)

    _, changed = plan(server, repo, "unlike")

    assert changed == ["clusters/eu/apps.yaml"]
    assert (in_cluster(repo, "eu"), in_cluster(repo, "us")) == ((0.176, 0.7, 40), (0.15, 2, 70))


def test_a_target_stays_that_a_cluster_with_other_values_may_share(server, repo):
    checkout(repo, layers.manifests("apps"))

    plan(server, repo, "unlike")

    assert sizes(deployed.kustomize(repo, "apps")) == (0.1, 0.7, 70)


def test_a_shared_request_stays_if_only_one_cluster_has_an_hpa(server, repo):
    files = {"apps/web.yaml": layers.DEPLOYMENT % SIZES, "scaling/hpa.yaml": layers.HPA % SIZES}
    scaling = layers.flux_kustomization("./scaling", "scaling", targetNamespace="both")
    checkout(
        repo,
        files | of_flux("eu", "both") | of_flux("us", "both") | {"clusters/eu/hpa.yaml": scaling},
    )

    assert plan(server, repo, "both")[1] == ["apps/web.yaml"]
    assert in_cluster(repo, "us") == (0.1, 0.9, None)


def test_nothing_is_lowered_for_a_cluster_whose_declarer_is_elsewhere(server, repo):
    checkout(repo, {"apps/web.yaml": layers.DEPLOYMENT % ROOMY} | of_flux("eu", "roomy"))

    found, changed = plan(server, repo, "roomy", "--downsize")

    assert changed == []
    assert "may also serve cluster us" in str(reasons(found))


def test_an_application_set_gets_its_elements_changed_and_not_its_template(server, repo):
    need("helm")
    helm = {
        "releaseName": "web",
        "parameters": layers.parameters({n: f"{{{{ .{n} }}}}" for n in SIZES}),
    }
    template = layers.application("both", "web-{{ .cluster | lower }}", path="chart", helm=helm)
    template["spec"]["destination"]["name"] = "{{ .cluster }}"
    elements = [{"cluster": each} | {n: str(v) for n, v in SIZES.items()} for each in ("eu", "us")]
    own = layers.application_set(template, {"list": {"elements": elements}}, goTemplate=True)
    checkout(repo, layers.chart("chart") | {"set.yaml": own})

    _, changed = plan(server, repo, "both")

    after = deployed.lookup(repo, "set.yaml#spec")
    assert (changed, after["template"]) == (["set.yaml"], own["spec"]["template"])
    assert [[each[n] for n in SIZES] for each in after["generators"][0]["list"]["elements"]] == [
        ["330m", "900m", "21"]
    ] * 2


def test_files_that_differ_from_what_runs_are_named_with_both_values(server, repo):
    checkout(repo, layers.manifests("apps", SIZES | {LIMIT: "300m"}))

    found, changed = plan(server, repo, "alone")

    [row] = found["changes"]
    assert changed == []
    assert row["files_differ"] == {"request_cores": 0.1, "limit_cores": 0.3}
    assert (row["present_limit_cores"], row["limit_cores"]) == (0.2, 0.7)
    assert "300m in the files, and runs as 200m" in row["not_in_files_because"]


def test_files_that_would_do_but_do_not_run_are_no_all_clear(server, repo):
    checkout(repo, layers.manifests("apps", SIZES | {LIMIT: "1"}))

    found, changed = plan(server, repo, "alone")

    [row] = found["unchanged"]
    assert (changed, found["changes"]) == ([], [])
    assert row["files_differ"] == {"request_cores": 0.1, "limit_cores": 1}
    assert "still throttled" in row["reason"]


def test_a_request_stays_under_an_hpa_that_the_files_lack(server, repo):
    checkout(repo, {"web.yaml": layers.DEPLOYMENT % SIZES})

    found, _ = plan(server, repo, "scaled")

    assert sizes((repo / "web.yaml").read_text()) == (0.1, 0.7, None)
    assert "autoscaler web is in none of the files" in found["changes"][0]["warnings"][0]


def test_autoscalers_are_not_checked_where_nothing_shows_them(server, repo):
    checkout(repo, {"web.yaml": layers.DEPLOYMENT % SIZES})

    def says_so(cluster):
        return "autoscalers outside" in str(plan(server, repo, "both", cluster)[0]["not_checked"])

    assert says_so("--cluster=us")
    checkout(repo, {"web.yaml": layers.DEPLOYMENT % SIZES})
    assert not says_so("--cluster=eu")
