"""What publishes a release, as far as it can run outside GitHub."""

import subprocess

import yaml

from tests.chart.helm import CHART, helm
from tests.support.programs import ROOT, need
from throttlewatch import __version__


def run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def package(tag, directory):
    need("helm")
    where = "registry.example", "me/fork", "https://git.example/runbooks"
    return run(ROOT / "deploy/helm/package", tag, *where, directory)


def test_the_chart_the_program_and_the_changelog_have_one_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert chart["version"] == chart["appVersion"] == __version__
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_actionlint_accepts_the_workflow():
    result = run(need("actionlint"), ".github/workflows/release.yaml")

    assert result.returncode == 0, result.stdout + result.stderr


def test_the_packaged_chart_leads_to_its_own_image_and_runbooks(tmp_path):
    assert package(f"v{__version__}", tmp_path).returncode == 0

    archive = tmp_path / f"throttlewatch-{__version__}.tgz"
    text = helm("template", archive, "--set=prometheusRule.enabled=true").stdout

    assert f'image: "registry.example/me/fork:{__version__}"' in text
    assert "https://git.example/runbooks/PodCPUThrottled.md" in text


def test_a_tag_of_another_version_is_refused(tmp_path):
    assert "Chart.yaml has the version" in package("v0.0.1", tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_make_image_pushes_the_tag_that_the_chart_pulls():
    plan = run(need("make"), "--dry-run", "image", "REGISTRY=registry.example", "BUILDER=buildah")

    assert f"buildah push registry.example/throttlewatch:{__version__}\n" in plan.stdout
    assert "name your registry" in run("make", "--dry-run", "image", "REGISTRY=").stderr
