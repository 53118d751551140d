import os
import re
import subprocess

import yaml

from tests.support.programs import ROOT, need
from throttlewatch.doctor.scraping import SCRAPE_JOB
from throttlewatch.doctor.user import programs


def test_the_fix_for_a_missing_helm_installs_it(tmp_path, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    for name in "kubectl", "micromamba":
        (tools / name).symlink_to(need(name))
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/history").touch()
    bash = need("bash")
    monkeypatch.setenv("PATH", str(tools))
    status, detail, fix = programs(None)
    assert (status, "kubectl" in detail) == ("failed", False)

    env = os.environ | {"CONDA_PREFIX": str(tmp_path), "PATH": f"{tools}:/usr/bin:/bin"}
    subprocess.run([bash, "-c", fix], env=env, check=True, capture_output=True)

    assert programs(None).status == "ok"


def test_a_helm_that_is_too_old_is_named(tmp_path, monkeypatch):
    (tmp_path / "kubectl").symlink_to(need("kubectl"))
    (tmp_path / "helm").write_text("#!/bin/sh\necho v3.9.4+gdbc6d8e\n")
    (tmp_path / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "helm is 3.9" in programs(None).detail


def test_the_scrape_job_is_the_documented_one_that_is_tested_on_prometheus():
    page = (ROOT / "docs/install.md").read_text()
    documented = re.search(r"```yaml\nscrape_configs:\n(.*?)```", page, re.DOTALL)[1]

    assert yaml.safe_load(SCRAPE_JOB) == yaml.safe_load(documented)
