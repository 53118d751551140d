from pathlib import Path

import yaml

from tests.gitops.folders import apply, autoscaler, change, cpu, cpus, cpus_with, targets, workload
from tests.support import charts

RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: NAME, namespace: shop}
spec:
  chart: {spec: {chart: web, version: 1.0.0}}
  values:
    resources: {limits: {cpu: 300m}}
---
"""


def test_two_releases_and_plain_objects_in_one_file_all_change(tmp_path, monkeypatch):
    (tmp_path / "git").mkdir()
    charts.work_in(tmp_path / "git", monkeypatch)
    charts.chart()
    plain = yaml.safe_dump_all([workload(), autoscaler("eu-web")])
    Path("all.yaml").write_text(
        RELEASE.replace("NAME", "eu") + RELEASE.replace("NAME", "us") + plain
    )
    changes = (
        change({cpu(): "700m"}, "eu-web", target=40),
        change({cpu(): "800m"}, "us-web"),
        change({cpu(): "900m"}),
    )

    assert apply(*changes) == (["all.yaml"], [])

    *releases, web, scaler = yaml.safe_load_all(Path("all.yaml").read_text())
    limits = [each["spec"]["values"]["resources"]["limits"]["cpu"] for each in releases]
    assert limits == ["700m", "800m"]
    assert cpus(web) == cpus_with(app=("100m", "900m"))
    assert targets(scaler) == [80, 40]
