"""Values that something else uses too, and layers that are in the files but cannot be followed."""

import pytest
import yaml

from tests.gitops import deployed, layers
from tests.gitops.deployed import checkout, plan, reasons
from tests.gitops.layers import LIMIT, SIZES
from tests.support.programs import need

CHART, VALUES = layers.chart("chart"), {"common.yaml": layers.values(SIZES)}
PINS = {"parameters": layers.parameters(SIZES)}


def history():
    fleet = deployed.Fleet()
    fleet.workload("shop", "web", deployed.app())
    fleet.workload("roomy", "web", deployed.app(2, 4, 0.5, 0.1))
    return fleet


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def with_an_application_whose_chart_is_missing():
    theirs = layers.application("blog", "blog")
    theirs["spec"]["sources"] = [
        {"repoURL": "https://a.test", "chart": "blog", "helm": {"valueFiles": ["$v/common.yaml"]}},
        {"ref": "v"},
    ]
    ours = layers.application("shop", path="chart", helm={"valueFiles": ["/common.yaml"]})
    return CHART | VALUES | {"ours.yaml": ours, "theirs.yaml": theirs}


def with_a_helmrelease_whose_chart_is_missing():
    sizes = [{"kind": "ConfigMap", "name": "sizes"}]
    theirs = layers.helm_release("shop", chart={"spec": {"chart": "redis"}}, valuesFrom=sizes)
    theirs["metadata"]["name"] = "redis"
    shared = layers.config_map("shop", **{"values.yaml": yaml.safe_dump(layers.values(SIZES))})
    ours = layers.helm_release("shop", valuesFrom=sizes)
    return CHART | {"common.yaml": shared, "ours.yaml": ours, "theirs.yaml": theirs}


def with_a_kustomization_of_another_repository():
    taken = {"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]}
    return layers.manifests("apps", SIZES | {LIMIT: "${CPU}"}) | {
        "common.yaml": layers.config_map("flux-system", CPU="200m"),
        "ours.yaml": layers.flux_kustomization("./apps", targetNamespace="shop", postBuild=taken),
        "theirs.yaml": layers.flux_kustomization("./elsewhere", "theirs", postBuild=taken),
    }


@pytest.mark.parametrize(
    "files",
    [
        with_an_application_whose_chart_is_missing,
        with_a_helmrelease_whose_chart_is_missing,
        with_a_kustomization_of_another_repository,
    ],
)
def test_values_that_something_unread_uses_are_overridden(files, server, repo):
    _, changed = plan(server, checkout(repo, files()), "shop")

    assert "common.yaml" not in changed
    assert "700m" in (repo / "ours.yaml").read_text()


def helmfile(namespace, head=""):
    release = f"{{name: web, namespace: '{namespace}', chart: ../chart, values: [../common.yaml]}}"
    return f"{head}---\nreleases:\n  - {release}\n"


ENVIRONMENTS = "environments:  # ours\n  shop: {}\n  blog: {}\n"
BY_NAME = "{{ .Environment.Name }}"
FAILING = '{{ if eq .Environment.Name "blog" }}{{ requiredEnv "NOT_SET" }}{{ end }}shop'
FROM_A_FILE = {"parameters": layers.parameters({n: f"{{{{{n}}}}}" for n in SIZES})}


def by_file(namespace):
    template = layers.application(namespace, namespace, path="chart", helm=FROM_A_FILE)
    own = layers.application_set(template, {"git": {"files": [{"path": "common.yaml"}]}})
    return own | {"metadata": {"name": namespace}}


LEFT_ALONE = {
    "two helmfiles": {f"{n}/helmfile.yaml": helmfile(n) for n in ("shop", "blog")},
    "environments": {"a/helmfile.yaml.gotmpl": helmfile(BY_NAME, ENVIRONMENTS)},
    "environments in a base": {
        "a/helmfile.yaml.gotmpl": helmfile(BY_NAME, "bases: [../all.yaml]\n"),
        "all.yaml": ENVIRONMENTS,
    },
    "an environment that fails": {"a/helmfile.yaml.gotmpl": helmfile(FAILING, ENVIRONMENTS)},
    "a generator's file": {"sets.yaml": [by_file("shop"), by_file("blog")], "common.yaml": SIZES},
    "a generator with a selector": {
        "set.yaml": layers.application_set(
            layers.application("shop", path="{{path}}", helm=PINS),
            {"git": {"directories": [{"path": "ch*"}]}, "selector": {}},
        )
    },
    "a plugin": {
        "app.yaml": layers.application(
            "shop",
            path="chart",
            plugin={"env": [{"name": "SET", "value": "resources.limits.cpu=200m"}]},
        )
    },
    "a file as a parameter": {
        "app.yaml": layers.application(
            "shop", path="chart", helm={"fileParameters": [{"name": "scaling.cpu", "path": "a"}]}
        )
    },
    "a path that is not found": {
        "flux.yaml": layers.flux_kustomization("./a", patches=layers.patches({LIMIT: "200m"}))
    },
}


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_nothing_changes_where_an_edit_could_be_dead_or_reach_another(name, server, repo):
    need("helmfile")
    checkout(repo, CHART | VALUES | LEFT_ALONE[name])

    found, changed = plan(server, repo, "shop")

    assert changed == []
    assert reasons(found)


def test_nothing_is_lowered_for_the_unknown_clusters_of_a_generator(server, repo):
    own = layers.application_set(layers.application("roomy", path="apps"), {"clusters": {}})
    web = layers.DEPLOYMENT % {"request": "2", "limit": "4"}
    checkout(repo, {"set.yaml": own, "apps/web.yaml": web})

    found, changed = plan(server, repo, "roomy", "--downsize")

    assert changed == []
    assert "clusters that this history lacks" in reasons(found)[0]


def test_a_parameter_inside_a_text_of_values_is_changed_in_its_element(server, repo):
    text = "host: {{ns}}.test\nresources:\n  limits:\n    cpu: {{cpu}}\n"
    template = layers.application("{{ns}}", path="chart", helm={"values": text})
    own = layers.application_set(template, {"list": {"elements": [{"ns": "shop", "cpu": "200m"}]}})
    checkout(repo, CHART | {"set.yaml": own})

    assert plan(server, repo, "shop")[1] == ["set.yaml"]

    spec = deployed.lookup(repo, "set.yaml#spec")
    values = deployed.at(spec, "template.spec.source.helm.values")
    assert values.startswith(text)
    assert spec["generators"][0]["list"]["elements"] == [{"ns": "shop", "cpu": "700m"}]
    filled = yaml.safe_load(values.replace("{{cpu}}", "700m").replace("{{ns}}", "shop"))
    assert deployed.sizes(deployed.helm(repo, "chart", "web", [filled])) == (0.176, 0.7, 40)


def test_links_in_a_circle_do_not_keep_a_git_generator_busy(server, repo):
    template = layers.application("{{path.basename}}", path="{{path}}")
    own = layers.application_set(template, {"git": {"files": [{"path": "apps/**/config.json"}]}})
    checkout(repo, layers.manifests("apps/shop") | {"set.yaml": own, "apps/shop/config.json": "{}"})
    for name in "ab":
        (repo / "apps/shop" / name).symlink_to("..")

    assert plan(server, repo, "shop")[1] == ["apps/shop/hpa.yaml", "apps/shop/web.yaml"]
