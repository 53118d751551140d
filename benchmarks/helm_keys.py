"""Whether `plan` finds the right Helm keys: `python -m benchmarks.helm_keys FOLDER_OF_CHARTS`.

Each chart is installed as the release "trial" with a user's values file: FOLDER/NAME.yaml if the
chart needs values to render, or else an empty one. The first container of each Deployment,
StatefulSet and DaemonSet gets its own new CPU request and limit. The judge shares no code with the
product: it runs `helm template` with the file before and after, and compares the output.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from throttlewatch.gitops.helm.finder import HelmOptions
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.repository import Repository
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.patch.change import Named, ObjectChange, Patch

_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_CONTAINERS = ("spec", "template", "spec", "containers")

_Flat = dict[tuple[Any, ...], str]


def _flat(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], str]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(item, (*path, step))
    elif value is not None or path[-1] in ("cpu", "memory"):
        yield path, str(value)


def _template(chart: Path, values: Path) -> _Flat:
    command = ["helm", "template", "trial", str(chart), "-n", "shop", "-f", str(values)]
    command += ["--skip-tests", "--kubeconfig=/dev/null"]
    text = subprocess.run(command, check=True, capture_output=True).stdout
    return {
        path: value
        for each in filter(None, yaml.load_all(text, yaml.CSafeLoader))
        for path, value in _flat(each, (each["kind"], each["metadata"]["name"]))
    }


def _differing(one: _Flat, other: _Flat) -> set[tuple[Any, ...]]:
    return {path for path in one | other if one.get(path) != other.get(path)}


def _trial(chart: Path, values: Path) -> tuple[str, str]:
    """The verdict, and the file that was written or the reasons."""
    before = _template(chart, values)
    workloads = sorted({path[:2] for path in before if path[0] in _KINDS})
    planned: dict[Any, _Flat] = {}
    changes = []
    for number, (kind, name) in enumerate(workloads):
        cpu = {"requests": f"{310 + number}m", "limits": f"{2310 + number}m"}
        container = Named(before[kind, name, *_CONTAINERS, 0, "name"])
        new: Any = {(*_CONTAINERS, container, "resources", s, "cpu"): v for s, v in cpu.items()}
        changes.append(Patch([ObjectChange(kind, "shop", name, new)]))
        planned[kind, name] = {
            (kind, name, *_CONTAINERS, 0, "resources", side, "cpu"): v for side, v in cpu.items()
        }
    known = [WorkloadKey("", "shop", *each) for each in workloads]
    if not changes:
        return "left alone", "it renders no workload"
    asked = HelmOptions(str(chart), [str(values)])
    edits, left_alone, _ = Repository(Reading([str(values)], BuildOptions(), known, asked)).edit(
        changes
    )
    for each in left_alone:
        del planned[each.change.objects[0].kind, each.change.objects[0].name]
    written = values.with_name("after.yaml")
    written.write_bytes(edits[0].after if edits else values.read_bytes())
    after = _template(chart, written)
    expected = before | {path: v for each in planned.values() for path, v in each.items()}
    if wrong := _differing(expected, after) - _differing(before, _template(chart, values)):
        return "wrong", "\n".join(sorted(map(str, wrong)))
    counts = f"{len(planned)} of {len(workloads)} workloads changed"
    details = [counts, *(each.reason for each in left_alone), written.read_text()]
    return "left alone" if left_alone else "right keys", "\n".join(details)


def main(folder: Path) -> None:
    verdicts: Counter[str] = Counter()
    for chart in sorted(each.parent for each in folder.glob("*/Chart.yaml")):
        with tempfile.TemporaryDirectory() as temporary:
            values, needed = Path(temporary, "values.yaml"), folder / f"{chart.name}.yaml"
            values.write_bytes(needed.read_bytes() if needed.exists() else b"")
            try:
                verdict, details = _trial(chart, values)
            except subprocess.CalledProcessError as error:
                was_written = values.with_name("after.yaml").exists()
                verdict = "wrong" if was_written else "does not render"
                details = error.stderr.decode()
        verdicts[verdict] += 1
        print(f"{chart.name}: {verdict}", *details.splitlines(), sep="\n    ", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
