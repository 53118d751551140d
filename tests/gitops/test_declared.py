"""What Argo CD, Flux and helmfile declare, beyond what the random layers cover."""

import difflib
import json
import re

import pytest
import yaml

from tests.gitops import deployed, layers
from tests.gitops.deployed import checkout, lookup, plan, reasons, sizes
from tests.gitops.layers import LIMIT, SIZES
from tests.support.daemon import run
from tests.support.programs import ROOT, need

PLANNED = 0.176, 0.7, 40


def history():
    fleet = deployed.Fleet()
    fleet.workload("shop", "web", deployed.app())
    return fleet


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def by_helm(repo, *values):
    return sizes(deployed.helm(repo, "chart", "web", [lookup(repo, each) for each in values]))


def test_an_app_of_apps_in_a_chart_gets_the_change_in_its_own_values(server, repo):
    child = yaml.safe_dump(layers.application("shop", path="chart", helm={"valuesObject": "OWN"}))
    files = {
        "apps/Chart.yaml": {"apiVersion": "v2", "name": "apps", "version": "1.0.0"},
        "apps/values.yaml": {"web": layers.values(SIZES)},
        "apps/templates/web.yaml": child.replace("OWN", "{{ toJson .Values.web }}"),
    }
    checkout(repo, layers.chart("chart") | files)

    assert plan(server, repo, "shop")[1] == ["apps/values.yaml"]
    assert by_helm(repo, "apps/values.yaml#web") == PLANNED


def test_a_root_application_that_deploys_itself_is_followed_once(server, repo):
    files = {
        "argo/root.yaml": layers.application("argocd", "root", path="argo"),
        "argo/web.yaml": layers.application("shop", path="apps"),
    }
    checkout(repo, layers.manifests("apps", kustomization=False) | files)

    assert plan(server, repo, "shop")[1] == ["apps/hpa.yaml", "apps/web.yaml"]


def test_a_git_generator_gives_each_folder_its_namespace(server, repo):
    template = layers.application("{{path.basename}}", "{{path.basename}}", path="{{path}}")
    folders = [{"path": "apps/*"}, {"path": "apps/old", "exclude": True}]
    own = layers.application_set(template, {"git": {"directories": folders}})
    checkout(
        repo, layers.manifests("apps/shop") | layers.manifests("apps/blog") | {"set.yaml": own}
    )

    assert plan(server, repo, "shop")[1] == ["apps/shop/hpa.yaml", "apps/shop/web.yaml"]


def test_a_git_generators_file_is_edited_where_it_gives_the_value(server, repo):
    helm = {"parameters": layers.parameters({LIMIT: "{{ .web.limit }}"})}
    template = layers.application("{{ .path.basename }}", path="chart", helm=helm)
    generators = [{"clusters": {}}, {"git": {"files": [{"path": "teams/**/config.json"}]}}]
    own = layers.application_set(template, {"matrix": {"generators": generators}}, goTemplate=True)
    settings = {"teams/shop/config.json": json.dumps({"web": {"limit": "200m"}})}
    checkout(repo, layers.chart("chart") | settings | {"set.yaml": own})

    assert plan(server, repo, "shop")[1] == ["chart/values.yaml", "teams/shop/config.json"]
    assert lookup(repo, "teams/shop/config.json#web.limit") == "700m"


def test_what_a_generator_that_is_not_read_overrides_is_left_alone(server, repo):
    helm = {"parameters": layers.parameters({LIMIT: "200m"})}
    template = layers.application("shop", path="chart", helm=helm)
    own = layers.application_set(template, {"scmProvider": {}})
    checkout(repo, layers.chart("chart") | {"set.yaml": own})

    found, changed = plan(server, repo, "shop")

    assert changed == []
    assert "scmProvider" in reasons(found)[0]


def test_files_at_a_tag_are_overridden_in_the_application(server, repo):
    pinned = layers.application("shop", path="apps", targetRevision="v1.2.0")
    checkout(repo, layers.manifests("apps") | {"app.yaml": pinned})

    assert plan(server, repo, "shop")[1] == ["app.yaml"]
    patches = lookup(repo, "app.yaml#spec.source.kustomize.patches")
    assert sizes(deployed.kustomize(repo, "apps", patches)) == PLANNED


@pytest.mark.parametrize("own", [{}, {LIMIT: SIZES[LIMIT]}])
def test_patches_are_added_to_those_of_the_application(server, repo, own):
    label = [{"op": "add", "path": "/metadata/labels", "value": {"team": "shop"}}]
    present = [{"target": {"kind": "Deployment"}, "patch": json.dumps(label)}, *layers.patches(own)]
    settings = {"targetRevision": "v1.2.0", "kustomize": {"patches": present}}
    text = yaml.safe_dump(layers.application("shop", path="apps", **settings))
    text = text.replace("      - patch", "      # ours\n      - patch", 1)
    checkout(repo, layers.manifests("apps") | {"app.yaml": text})

    assert plan(server, repo, "shop")[1] == ["app.yaml"]
    patches = lookup(repo, "app.yaml#spec.source.kustomize.patches")
    assert sizes(deployed.kustomize(repo, "apps", patches)) == PLANNED
    assert "# ours" in (repo / "app.yaml").read_text()


def test_a_plain_folder_outside_the_given_paths_is_patched_from_flux(server, repo):
    own = {"clusters/apps.yaml": layers.flux_kustomization("./apps")}
    checkout(repo, layers.manifests("apps", kustomization=False) | own)

    assert plan(server, repo, "shop", "-f", "clusters")[1] == ["clusters/apps.yaml"]
    (repo / "apps/kustomization.yaml").write_text("resources: [web.yaml, hpa.yaml]")
    patches = lookup(repo, "clusters/apps.yaml#spec.patches")
    assert sizes(deployed.kustomize(repo, "apps", patches)) == PLANNED


def test_an_applications_directory_outside_the_given_paths_is_left_alone(server, repo):
    own = {"argo/web.yaml": layers.application("shop", path="apps")}
    checkout(repo, layers.manifests("apps", kustomization=False) | own)

    found, changed = plan(server, repo, "shop", "-f", "argo")

    assert changed == []
    assert "not under -f" in reasons(found)[0]


def test_a_namesake_of_a_file_in_another_repository_is_not_edited(server, repo):
    own = layers.application("shop")
    del own["spec"]["source"]
    own["spec"]["sources"] = [
        {
            "repoURL": "https://a.test/config",
            "path": "chart",
            "helm": {"valueFiles": ["$v/web.yaml"]},
        },
        {"repoURL": "https://a.test/settings", "ref": "v"},
    ]
    checkout(repo, layers.chart("chart") | {"app.yaml": own, "web.yaml": layers.values(SIZES)})

    found, changed = plan(server, repo, "shop")

    assert changed == []
    assert "another repository" in reasons(found)[0]


def test_the_file_behind_a_generated_configmap_is_edited(server, repo):
    names = {
        "kind": "ConfigMap",
        "fieldSpecs": [{"kind": "HelmRelease", "path": "spec/valuesFrom/name"}],
    }
    files = {
        "apps/kustomization.yaml": {
            "namespace": "shop",
            "resources": ["release.yaml"],
            "configMapGenerator": [{"name": "sizes", "files": ["values.yaml=mine.yaml"]}],
            "configurations": ["names.yaml"],
        },
        "apps/names.yaml": {"nameReference": [names]},
        "apps/mine.yaml": layers.values(SIZES),
        "apps/release.yaml": layers.helm_release(
            "shop", valuesFrom=[{"kind": "ConfigMap", "name": "sizes"}]
        ),
    }
    checkout(repo, layers.chart("chart") | files)

    assert plan(server, repo, "shop")[1] == ["apps/mine.yaml"]
    assert by_helm(repo, "apps/mine.yaml") == PLANNED


@pytest.mark.parametrize(("is_shared", "edited"), [(False, "sizes.yaml"), (True, "shop.yaml")])
def test_a_variable_is_changed_in_its_configmap_unless_others_use_it(
    is_shared, edited, server, repo
):
    def own(namespace):
        taken = {"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]}
        return layers.flux_kustomization(
            f"./{namespace}", namespace, targetNamespace=namespace, postBuild=taken
        )

    files = {"shop.yaml": own("shop"), "sizes.yaml": layers.config_map("flux-system", CPU="200m")}
    files |= layers.manifests("shop", SIZES | {LIMIT: "${CPU}"})
    files |= layers.manifests("blog", SIZES | {LIMIT: "${CPU}"} if is_shared else SIZES)
    checkout(repo, files | {"blog.yaml": own("blog")})

    assert set(plan(server, repo, "shop")[1]) == {edited, "shop/hpa.yaml", "shop/web.yaml"}
    assert "700m" in (repo / edited).read_text()
    assert "${CPU}" in (repo / "shop/web.yaml").read_text()


def test_a_chart_whose_kind_of_autoscaler_depends_on_the_cluster_keeps_its_request(server, repo):
    files = layers.chart("chart") | {"app.yaml": layers.application("shop", path="chart")}
    keda = {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": {"name": "web"}},
    }
    either = '{{ if .Capabilities.APIVersions.Has "keda.sh/v1alpha1" }}\n%s{{ else }}\n%s{{ end }}'
    files["chart/templates/hpa.yaml"] = either % (
        yaml.safe_dump(keda),
        files["chart/templates/hpa.yaml"],
    )
    checkout(repo, files)

    plan(server, repo, "shop")

    assert by_helm(repo) == (0.1, 0.7, 70)


ENVIRONMENTS = """\
environments:
  staging: {}
  prod: {}
---
releases:
  - name: web
    namespace: shop
    chart: ./chart
    values: ["{{ .Environment.Name }}.yaml"]
"""


def test_only_the_chosen_environment_of_a_helmfile_changes(server, repo):
    need("helmfile")
    own = {f"{name}.yaml": layers.values(SIZES) for name in ("staging", "prod")}
    checkout(repo, layers.chart("chart") | own | {"helmfile.yaml.gotmpl": ENVIRONMENTS})

    unclear, changed = plan(server, repo, "shop")
    assert changed == []
    assert "--environment" in reasons(unclear)[0]

    assert plan(server, repo, "shop", "--environment=prod")[1] == ["prod.yaml"]
    assert sizes(deployed.tool("helmfile", "-eprod", "template", cwd=repo)) == PLANNED


@pytest.mark.parametrize("others", [[], ["b"]])
def test_a_folder_of_helmfiles_is_edited(others, server, repo):
    need("helmfile")
    release = {"name": "web", "namespace": "shop", "chart": "../chart", "values": ["../web.yaml"]}
    files = {
        f"helmfile.d/{name}.yaml": {
            "releases": [release | {"name": name, "namespace": name, "values": []}]
        }
        for name in others
    }
    files |= {"helmfile.d/a.yaml": {"releases": [release]}, "web.yaml": layers.values(SIZES)}
    checkout(repo, layers.chart("chart") | files)

    assert plan(server, repo, "shop")[1] == ["web.yaml"]
    assert by_helm(repo, "web.yaml") == PLANNED


def test_a_value_that_a_template_takes_from_the_environment_is_changed_there(server, repo):
    need("helmfile")
    release = {
        "name": "web",
        "namespace": "shop",
        "chart": "./chart",
        "values": ["web.yaml.gotmpl"],
    }
    environments = {name: {"values": [f"{name}.yaml"]} for name in ("staging", "prod")}
    files = {f"{name}.yaml": {"web": layers.values(SIZES)} for name in environments}
    files["helmfile.yaml"] = [{"environments": environments}, {"releases": [release]}]
    files["web.yaml.gotmpl"] = (
        "resources:\n  {{- .Values.web.resources | toYaml | nindent 2 }}\n"
        "scaling:\n  cpu: {{ .Values.web.scaling.cpu }}\n"
    )
    checkout(repo, layers.chart("chart") | files)

    assert plan(server, repo, "shop", "--environment=prod")[1] == ["prod.yaml"]
    assert sizes(deployed.tool("helmfile", "-eprod", "template", cwd=repo)) == PLANNED


def test_a_helmfiles_hooks_run_only_if_that_is_allowed(server, repo):
    need("helmfile")
    hook = {"events": ["prepare"], "command": "touch", "args": [str(repo.parent / "ran")]}
    release = {"name": "web", "namespace": "shop", "chart": "./chart", "hooks": [hook]}
    checkout(repo, layers.chart("chart") | {"helmfile.yaml": {"releases": [release]}})

    found, changed = plan(server, repo, "shop")
    assert (changed, (repo.parent / "ran").exists()) == ([], False)
    assert "--allow-remote" in str(found["not_checked"])

    assert plan(server, repo, "shop", "--allow-remote")[1] == ["helmfile.yaml"]


def test_the_gate_judges_the_limit_that_a_layer_sets(server, repo):
    def status(limit):
        above = layers.flux_kustomization(
            "./apps", targetNamespace="shop", patches=layers.patches({LIMIT: limit})
        )
        checkout(repo, layers.manifests("apps", SIZES | {LIMIT: "1"}) | {"flux.yaml": above})
        words = "audit", "-f.", "--prometheus", server.url, "--since=2h", "-ojson"
        done = run(*words, env=deployed.environment(repo.parent), cwd=repo)
        return done.returncode, "limit-below-demand" in str(json.loads(done.stdout)["findings"])

    need("kubectl")
    assert (status("100m"), status("900m")) == ((3, True), (0, False))


def guide(tool):
    """The example's files, its command's options, and the files as its diff leaves them."""
    section = (
        (ROOT / "docs/files.md").read_text().partition(f"\n## {tool}\n")[2].partition("\n## ")[0]
    )
    name, text = re.search(r"```yaml\n# (\S+)\n(.*?)```", section, re.DOTALL).groups()
    options = re.search(r"throttlewatch plan -n shop (.*) --write", section)[1].split()
    diff = re.search(r"```diff\n(.*?)```", section, re.DOTALL)[1]
    return {name: text}, options, diff


@pytest.mark.parametrize("tool", ["Argo CD", "Flux", "helmfile"])
def test_the_guides_example_gives_its_diff(tool, server, repo):
    need("helmfile")
    files, options, diff = guide(tool)
    below = layers.manifests("apps/web") if tool == "Flux" else layers.chart("charts/web")
    checkout(repo, below | files)
    before = deployed.contents(repo)

    _, changed = plan(server, repo, "shop", *options)

    lines = {name: (before[name], (repo / name).read_bytes()) for name in changed}
    made = [
        each
        for name, pair in lines.items()
        for each in difflib.unified_diff(
            *(e.decode().splitlines() for e in pair), name, name, n=0, lineterm=""
        )
        if not each.startswith(("@@", "+++"))
    ]
    assert made == diff.splitlines()
