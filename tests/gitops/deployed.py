"""What a repository deploys, and a history in which that runs. None of it uses the product."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.history.made_up import History
from tests.support.daemon import run
from tests.support.programs import TOOLS, need

MIB = 2**20
_UNITS = {"m": 1e-3, "Mi": MIB, "Gi": 2**30}


class Fleet(History):
    """Each container uses and needs the same all the time."""

    def __init__(self, hours=2.2):
        super().__init__()
        self.moments = self.hours(hours, 0)

    def workload(self, namespace, workload, containers, kind="Deployment", qos="Burstable", **more):
        """A container has a name, a demand, and perhaps a request, a limit, usage and memory."""
        moments = self.moments
        pod = {"namespace": namespace, "pod": f"{workload}-0", "instance": "n1", **more}
        hit = [c for c in containers if c.get("limit") and c["demand"] > 1.15 * c["limit"]]
        owner = {"workload": workload, "workload_kind": kind, "uid": pod["pod"], "qos": qos}
        series = [
            ("pod_info", pod | owner, 1),
            ("pod_cpu_significant_throttle_ratio", pod, 0.4 if hit else 0),
        ]
        for each in hit[:1]:
            worst = {"level": "container", "name": each["name"]}
            series.append(("pod_cpu_throttle_cause", pod | {"cause": "bursty"}, 1))
            series.append(("pod_cpu_worst_quota_cores", pod | worst, each["limit"]))
        for each in containers:
            own, usage = pod | {"container": each["name"]}, each.get("usage", 0.04)
            values = {
                "cpu_limit_cores": each.get("limit"),
                "cpu_request_cores": each.get("request"),
                "cpu_required_limit_cores": each["demand"],
                "memory_working_set_bytes": each.get("memory_used_mib", 0) * MIB,
                "memory_limit_bytes": each.get("memory_limit_mib", 0) * MIB,
            }
            if each in hit:
                values["cpu_recommended_limit_cores"] = each["demand"]
                values["cpu_recommended_request_cores"] = round(1.1 * usage, 3)
                values["cpu_throttle_delay_seconds"] = 0.2
                series.append(("container_cpu_throttle_cause", own | {"cause": "bursty"}, 1))
            series += [(f"container_{name}", own, v) for name, v in values.items() if v]
            for at in moments:
                used = round((at - moments[0]) * usage, 3)
                self.add("throttlewatch_container_cpu_usage_seconds_total", own, used, [at])
        for name, labels, value in series:
            self.add(f"throttlewatch_{name}", labels, value, moments)

    def hpa(self, namespace, workload, percent, **more):
        """As kube-state-metrics shows it."""
        own = {"namespace": namespace, "horizontalpodautoscaler": workload, **more}
        scales = {"scaletargetref_kind": "Deployment", "scaletargetref_name": workload}
        metric = {"metric_name": "cpu", "metric_target_type": "utilization"}
        name, moments = "kube_horizontalpodautoscaler", self.hours(1, 0)
        self.add(f"{name}_info", own | scales, 1, moments)
        self.add(f"{name}_spec_target_metric", own | metric, percent, moments)


def app(request=0.1, limit=0.2, demand=0.7, usage=0.16):
    return [{"name": "app", "request": request, "limit": limit, "demand": demand, "usage": usage}]


def environment(home):
    """With the real tools, and none of the user's settings for them."""
    path = f"{TOOLS / 'bin'}:{os.environ['PATH']}"
    own = {f"HELM_{each}_HOME": f"{home}/helm" for each in ("CACHE", "CONFIG", "DATA")}
    return {"PATH": path, "KUBECONFIG": os.devnull, **own}


def tool(*command, cwd):
    env = os.environ | environment(Path(cwd).parent)
    words = [need(command[0]), *map(str, command[1:])]
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def checkout(folder, files):
    """A list is the documents of a file."""
    for name, content in files.items():
        documents = content if isinstance(content, list) else [content]
        text = content if isinstance(content, str) else yaml.safe_dump_all(documents)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / ".git").mkdir(exist_ok=True)
    return folder


def contents(repo):
    return {str(p.relative_to(repo)): p.read_bytes() for p in repo.rglob("*") if p.is_file()}


def plan(server, repo, namespace, *options):
    """Writes, and returns the plan and the files that changed."""
    for each in "helm", "kubectl":
        need(each)
    before, paths = contents(repo), () if "-f" in options else ("-f", ".")
    words = "plan", "--write", "--prometheus", server.url, "--since=2h", "-n", namespace, "-ojson"
    done = run(*words, *paths, *options, env=environment(repo.parent), cwd=repo)
    assert done.returncode == 0, done.stderr
    after = contents(repo)
    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    return json.loads(done.stdout), changed


def reasons(planned):
    """Why workloads were not edited."""
    return [
        *filter(None, (each["not_in_files_because"] for each in planned["changes"])),
        *(each["reason"] for each in planned["unchanged"]),
        *(" ".join(each["warnings"]) for each in planned["blocked"]),
    ]


def at(tree, key):
    for step in key.split(".") if key else ():
        if isinstance(tree, list):
            tree = tree[int(step)] if int(step) < len(tree) else None
        else:
            tree = (tree or {}).get(step)
    return tree


def lookup(repo, reference):
    """`file`, or `file#dotted.key`."""
    file, _, key = reference.partition("#")
    return at(next(yaml.safe_load_all((repo / file).read_text()), None), key)


def objects_in(text):
    return [each for each in yaml.safe_load_all(text) if each]


def helm(repo, chart, release, values=(), parameters=(), apis=(), own_values=True):
    with tempfile.TemporaryDirectory(dir=repo.parent) as scratch:
        copy = shutil.copytree(repo / chart, Path(scratch, "chart"))
        if not own_values:
            (copy / "values.yaml").unlink()
        words = [f"--set={each['name']}={each['value']}" for each in parameters or ()]
        for index, tree in enumerate(values):
            Path(scratch, f"{index}.yaml").write_text(yaml.safe_dump(tree or {}))
            words.append(f"--values={index}.yaml")
        words += [f"--api-versions={each}" for each in apis]
        return tool("helm", "template", release, copy, *words, cwd=scratch)


def kustomize(repo, folder, patches=()):
    with tempfile.TemporaryDirectory(dir=repo.parent) as scratch:
        top = {"resources": [os.path.relpath(repo / folder, scratch)], "patches": patches or []}
        Path(scratch, "kustomization.yaml").write_text(yaml.safe_dump(top))
        return tool("kubectl", "kustomize", ".", cwd=scratch)


def flux(repo, file):
    own = lookup(repo, file)
    where = f"--path={own['spec']['path']}", f"--kustomization-file={file}"
    where += (f"--namespace={own['metadata'].get('namespace', 'flux-system')}",)
    name = own["metadata"]["name"]
    return tool("flux", "build", "kustomization", name, *where, "--dry-run", cwd=repo)


def amount(text):
    if text is None:
        return None
    unit = next((each for each in _UNITS if str(text).endswith(each)), "")
    return round(float(str(text).removesuffix(unit)) * _UNITS.get(unit, 1), 6)


def sizes(text):
    """The request and the limit of the one Deployment's first container, and the HPA's target."""
    by_kind = {each["kind"]: each for each in objects_in(text)}
    own = at(by_kind["Deployment"], "spec.template.spec.containers.0.resources")
    target = "spec.metrics.0.resource.target.averageUtilization"
    percent = at(by_kind.get("HorizontalPodAutoscaler"), target)
    return amount(at(own, "requests.cpu")), amount(at(own, "limits.cpu")), percent


def planned_sizes(planned, present_percent):
    [row] = planned["changes"]
    percent = next((each["percent"] for each in row["autoscaler_targets"]), present_percent)
    return row["request_cores"], row["limit_cores"], percent
