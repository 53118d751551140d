"""Small charts, and the changes that tests make in them."""

import os
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import need
from throttlewatch.gitops.editing import edit_all, users_of
from throttlewatch.gitops.helm.finder import HelmOptions
from throttlewatch.gitops.helm.release import Release
from throttlewatch.gitops.helm.undeclared import releases
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.tree import Tree
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.patch.change import Named, ObjectChange, Patch

SIZED = "resources:\n  requests: {cpu: 100m}\n  limits: {cpu: 200m, memory: 64Mi}\n"


def work_in(folder, monkeypatch):
    folders = [os.path.dirname(need(program)) for program in ("helm", "kubectl")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    monkeypatch.chdir(folder)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def deployment(name="{{ .Release.Name }}-web", resources=".Values.resources", more="", notes="{}"):
    return f"""---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  template:
    metadata:
      annotations: {notes}
    spec:
      containers:
        - name: app
          resources: {{{{ toJson ({resources}) }}}}
{more}
"""


def chart(folder="web", values=SIZED, templates=None, head=""):
    head = f"apiVersion: v2\nname: {Path(folder).name}\nversion: 1.0.0\n{head}"
    write(
        {
            f"{folder}/Chart.yaml": head,
            f"{folder}/values.yaml": values,
            f"{folder}/templates/all.yaml": templates or deployment(),
        }
    )


def cpu(name="shop-web", container="app", kind="Deployment", also=(), **sides):
    start = "spec", "template", "spec", "containers", Named(container), "resources"
    values = {(*start, side, "cpu"): value for side, value in sides.items()}
    return Patch([ObjectChange(kind, "prod", name, values), *also])


def found(*known, path=".", namespace="default", **options):
    """The releases, or why they cannot be read. Known Deployments are given as namespace/name."""
    keys = [WorkloadKey("", n.split("/")[0], "Deployment", n.split("/")[1]) for n in known]
    reading = Reading([path], BuildOptions(namespace), keys, HelmOptions(**options))
    tree = Tree(reading)
    declared = [each for each in tree.all_users if isinstance(each, Release)]
    others = list(releases(tree.undeclared_charts, declared, reading))
    own = [each for each in others if isinstance(each, Release)]
    for each in own:
        each.load()
    for each in (*declared, *own):
        each.everyone = [*tree.all_users, *own]
    every = (*others, *(each for each in declared if each.is_chosen))
    return [*(getattr(e, "failure", None) or e for e in every), *(e for _, e in tree.failures)]


def apply(release, *changes):
    """Writes the files, and returns the reasons for what was left alone."""
    reasons = {}
    draft = edit_all(
        {release: dict(enumerate(changes))}, reasons, Files(), users_of(release.everyone)
    )
    for each in draft.edits():
        Path(each.path).write_bytes(each.after)
    return [reasons[number] for number in sorted(reasons)]


def resources_by_helm(*arguments):
    """Of each workload's containers, without the product's code."""
    command = [need("helm"), "--kubeconfig=/dev/null", "template", "shop", *arguments]
    objects = yaml.safe_load_all(subprocess.run(command, capture_output=True, check=True).stdout)
    return {
        (each["metadata"]["name"], container["name"]): container["resources"]
        for each in objects
        if each and each["kind"] in ("Deployment", "DaemonSet")
        for container in each["spec"]["template"]["spec"]["containers"]
    }
