"""Nothing is written if the user saves a file between its reading and the write."""

import os
from pathlib import Path

import pytest
import yaml

from tests.gitops.folders import autoscaler, change, cpu, repository, save, workload
from tests.support import charts
from throttlewatch.errors import UserError
from throttlewatch.gitops.output import write

CHANGE = change({cpu(): "700m"}, "eu-web")
PLAIN = {"web.yaml": workload("eu-web"), "hpa.yaml": autoscaler("eu-web")}
KUSTOMIZE = {
    "base/web.yaml": workload("eu-web"),
    "base/kustomization.yaml": {"resources": ["web.yaml"]},
    "prod/kustomization.yaml": {"resources": ["../base"]},
}
HELM = {
    "web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "web/values.yaml": charts.SIZED,
    "web/values-prod.yaml": "resources: {limits: {cpu: 200m}}\n",
    "web/templates/all.yaml": charts.deployment(),
    "web/files/sizes.txt": "",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "git").mkdir()
    charts.work_in(tmp_path / "git", monkeypatch)


def contents():
    return {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()}


@pytest.mark.parametrize(
    ("files", "path", "saved"),
    [
        *((PLAIN, ".", name) for name in PLAIN),
        *((KUSTOMIZE, "prod", name) for name in KUSTOMIZE),
        *((HELM, ".", name) for name in HELM),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_was_read_and_then_saved_stops_the_write(files, path, saved):
    save(files)
    read = repository(CHANGE, paths=[path])
    Path(saved).write_text(Path(saved).read_text().replace("200m", "4") + "# theirs\n")
    theirs = contents()

    with pytest.raises(UserError, match=f"{saved} has changed since it was read"):
        write(read.edit([CHANGE]))

    assert contents() == theirs


def test_a_pipe_among_the_inputs_is_not_read_again():
    save({"web.yaml": workload("eu-web")})
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        yaml.safe_dump(autoscaler("eu-web"), pipe)

    with open(reading):
        write(repository(CHANGE, paths=["web.yaml", f"/dev/fd/{reading}"]).edit([CHANGE]))

    assert "700m" in Path("web.yaml").read_text()
