"""Which values belong to a chart, and what its release is called, with the real helm."""

from pathlib import Path

import pytest
import yaml

from tests.gitops import folders
from tests.support.charts import SIZED, apply, chart, cpu, deployment, found, work_in, write
from throttlewatch.errors import UserError

MINE = "resources:\n  limits:\n    cpu: 300m  # ours\n"
FULLNAME = '{{ contains "web" .Release.Name | ternary .Release.Name (print .Release.Name "-web") }}'
FLUX = """apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: prod}
spec:
  chart: {spec: {chart: web, version: 1.0.0}}
  values:
    resources: {limits: {cpu: 300m}}  # ours
"""
ARGO = """apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {namespace: prod}
  source:
    path: charts/web
    helm:
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (tmp_path / "git").mkdir()
    work_in(tmp_path / "git", monkeypatch)


def text(file):
    return Path(file).read_text()


def test_the_charts_own_values_are_edited_where_there_are_no_others():
    chart()
    write({"web/ci/big-values.yaml": MINE, "compose.yaml": "services: {}\n"})

    (release,) = found("prod/shop-web", "prod/other")

    assert release.name == "shop"
    assert [each.raw["metadata"]["namespace"] for each in release.manifests] == ["prod"]
    assert apply(release, cpu(limits=None)) == []
    assert text("web/values.yaml") == SIZED.replace("cpu: 200m, ", "")


@pytest.mark.parametrize(
    "file", ["helm/values-prod.yaml", "helm/web/values-prod.yaml", "envs/prod.yaml"]
)
def test_one_values_file_near_the_chart_is_the_users(file):
    chart("helm/web")
    write({file: MINE})

    (release,) = found()

    assert [Path(each) for each in release.files] == [Path(file)]


def test_each_of_several_charts_gets_the_file_that_names_it():
    chart("charts/web")
    chart("charts/api")
    write({"prod/web.yaml": MINE, "prod/api-values.yaml": MINE})

    assert [each.files for each in found()] == [["./prod/api-values.yaml"], ["./prod/web.yaml"]]


@pytest.mark.parametrize(
    ("files", "path"),
    [
        (["values-prod.yaml", "values-test.yaml"], "."),
        (["monitoring/grafana-values.yaml"], "."),
        (["values-prod.yaml"], "web"),
    ],
)
def test_a_values_file_is_never_guessed(files, path):
    chart()
    write(dict.fromkeys(files, MINE))

    (error,) = found(path=path)

    assert all(part in str(error) for part in [*files, "--values"])


def test_the_last_of_several_given_files_is_edited():
    chart()
    write({"common.yaml": MINE, "prod.yaml": "replicas: 2\n"})

    (release,) = found("prod/shop-web", values=["common.yaml", "prod.yaml"])

    assert apply(release, cpu(limits="400m")) == []
    assert text("common.yaml") == MINE
    assert text("prod.yaml") == "replicas: 2\nresources:\n  limits:\n    cpu: 400m\n"


@pytest.mark.parametrize(
    ("name", "known", "expected"),
    [
        (FULLNAME, ["prod/web", "prod/web-hooks"], "web"),
        (FULLNAME, ["prod/web-eu"], "web-eu"),
        ("fixed", ["prod/fixed"], "web"),
        ("{{ .Release.Name }}", ["prod/web", "test/api"], "web"),
    ],
)
def test_the_release_is_inferred_from_the_workloads(name, known, expected):
    chart(templates=deployment(name))

    (release,) = found(*known)

    assert (release.name, release.namespace) == (expected, "prod")


@pytest.mark.parametrize(
    ("name", "known"),
    [
        (FULLNAME, ["prod/shop-web", "prod/blog-web"]),
        (FULLNAME, ["prod/web", "test/web"]),
        ("{{ .Release.Name }}", ["prod/api"]),
    ],
)
def test_a_release_is_never_guessed(name, known):
    chart(templates=deployment(name))

    (error,) = found(*known)

    assert "give --release" in str(error)


def test_the_named_release_is_taken():
    chart()

    (release,) = found("prod/shop-web", "test/blog-web", release="blog")

    assert (release.name, release.namespace) == ("blog", "test")


def test_what_is_missing_is_not_fetched():
    chart("shop", head="dependencies: [{name: redis, repository: 'http://127.0.0.1:9'}]\n")
    write({"flux.yaml": FLUX})

    not_vendored, no_chart = map(str, found())

    assert "redis" in not_vendored
    assert "helm dependency build" in not_vendored
    assert "HelmRelease shop installs web" in no_chart
    assert "--chart" in no_chart


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chart": "bitnami/redis"}, "helm pull"),
        ({"chart": "."}, "no chart"),
        ({"release": "{{ x }}"}, "--release takes"),
        ({"values": ["gone.yaml"]}, "gone.yaml: cannot read"),
        ({"values": ["list.yaml"]}, "must be a mapping"),
        ({"values": ["mine.yaml"]}, "give --chart"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    write({"mine.yaml": MINE, "list.yaml": "[1]"})

    with pytest.raises(UserError, match=cause):
        found(**options)


def test_a_helmreleases_values_are_edited_with_a_chart_from_elsewhere():
    chart("../web")
    before = "apiVersion: v1\nkind: Namespace\nmetadata: {name: prod}\n---\n" + FLUX
    write({"flux.yaml": before})

    (release,) = found(chart="../web")

    assert apply(release, cpu(limits="400m")) == []
    assert text("flux.yaml") == before.replace("300m", "400m")
    assert release.files == []


@pytest.mark.parametrize(
    ("flux", "cause"),
    [
        (FLUX.replace("1.0.0", "2.0.0"), "installs version 2.0.0"),
        (FLUX + "  valuesFrom: [{kind: ConfigMap, name: sizes}]\n", "ConfigMap sizes"),
        (
            FLUX + "  postRenderers: [{kustomize: {patches: [{patch: resources}]}}]\n",
            "postRenderers",
        ),
    ],
)
def test_a_helmrelease_that_cannot_be_rendered_as_flux_would_is_refused(flux, cause):
    chart()
    write({"flux.yaml": flux})

    (error,) = found()

    assert cause in str(error)


def test_an_overlay_patches_a_helmrelease_and_its_base_stays():
    chart()
    patch = FLUX.replace("  chart: {spec: {chart: web, version: 1.0.0}}\n", "")
    write(
        {
            "base/kustomization.yaml": "resources: [release.yaml]\n",
            "base/release.yaml": FLUX,
            "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: size.yaml}]\n",
            "prod/size.yaml": patch,
            "test/kustomization.yaml": "resources: [../base]\n",
        }
    )

    patched, unpatched = found()

    assert apply(unpatched, cpu(limits="500m")) == []
    assert "cpu: 500m" in text("test/throttlewatch-helmrelease-shop.yaml")
    assert apply(patched, cpu(limits="400m")) == []
    assert text("prod/size.yaml") == patch.replace("300m", "400m")
    assert text("base/release.yaml") == FLUX


def test_an_applications_last_value_file_is_edited():
    chart("charts/web")
    application = ARGO + "      valueFiles: [values.yaml, values-prod.yaml]\n"
    write({"app.yaml": application})
    write({f"charts/web/values-{each}.yaml": MINE for each in ("prod", "test")})

    (release,) = found()

    assert apply(release, cpu(limits="400m")) == []
    assert text("charts/web/values-prod.yaml") == MINE.replace("300m", "400m")
    assert text("app.yaml") == application


def test_two_applications_in_one_file_are_edited_one_after_the_other():
    chart("charts/web")
    one = ARGO + "      valuesObject: {replicas: 2}\n"
    write({"apps.yaml": one + "---\n" + one.replace("shop", "blog")})
    changes = cpu(limits="400m"), cpu("blog-web", limits="500m")

    assert folders.apply(*changes) == (["apps.yaml"], [])

    assert [
        each["spec"]["source"]["helm"]["valuesObject"]
        for each in yaml.safe_load_all(text("apps.yaml"))
    ] == [{"replicas": 2, "resources": {"limits": {"cpu": limit}}} for limit in ("400m", "500m")]


@pytest.mark.parametrize(
    "helm",
    [
        "values: |\n        # ours\n        resources: {limits: {cpu: 250m}}",
        "parameters: [{name: resources.limits.cpu, value: 250m}]",
        "values: 'resources: 9'\n      valuesObject: {resources: {limits: {cpu: 250m}}}",
    ],
    ids=["text", "parameter", "object over text"],
)
def test_a_value_is_changed_where_an_application_sets_it(helm):
    chart("charts/web")
    write({"app.yaml": (before := f"{ARGO}      {helm}\n")})

    (release,) = found()

    assert apply(release, cpu(limits="400m")) == []
    assert text("app.yaml") == before.replace("250m", "400m")
    assert text("charts/web/values.yaml") == SIZED


def test_a_values_file_of_two_releases_is_overridden_for_one():
    chart("charts/web")
    one = ARGO + "      valueFiles: [/sizes.yaml]\n"
    write({"apps.yaml": one + "---\n" + one.replace("shop", "blog"), "sizes.yaml": MINE})

    shop, _ = found()

    assert apply(shop, cpu(limits="400m")) == []
    assert text("sizes.yaml") == MINE
    assert [
        each["spec"]["source"]["helm"].get("valuesObject")
        for each in yaml.safe_load_all(text("apps.yaml"))
    ] == [{"resources": {"limits": {"cpu": "400m"}}}, None]


def test_an_application_without_values_has_its_charts_edited():
    chart("charts/web")
    write({"app.yaml": ARGO.removesuffix("    helm:\n")})

    (release,) = found()

    assert apply(release, cpu(limits="400m")) == []
    assert text("charts/web/values.yaml") == SIZED.replace("200m", "400m")


def test_a_chart_from_elsewhere_takes_the_one_values_file_and_is_never_edited():
    chart("../pulled/web")
    (without,) = found("prod/shop-web", chart="../pulled/web")
    assert "--values" in apply(without, cpu(limits="400m"))[0]

    write({"apps/values.yaml": MINE})
    (release,) = found("prod/shop-web", chart="../pulled/web")

    assert apply(release, cpu(limits="400m")) == []
    assert text("apps/values.yaml") == MINE.replace("300m", "400m")
