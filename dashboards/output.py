"""The dashboards as JSON files."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import cluster, health, node, resources, workload

_ROOT = Path(__file__).parents[1]
# Helm cannot read a file outside the chart, so the chart has copies.
DIRECTORIES = (_ROOT / "dashboards/json", _ROOT / "deploy/helm/throttlewatch/dashboards")


def render() -> dict[str, str]:
    files = {}
    for module in (cluster, workload, node, resources, health):
        text = json.dumps(module.build(), cls=JSONEncoder, indent=2, sort_keys=True)
        files[f"{module.PAGE.name}.json"] = text + "\n"
    return files


def write(directory: Path) -> None:
    files = render()
    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.glob("*.json"):
        if path.name not in files:
            path.unlink()
    for name, text in files.items():
        (directory / name).write_text(text)
