"""Writes a folder and audits it."""

import json
from pathlib import Path

import yaml
from click.testing import CliRunner

from tests.support.manifests import budget, deployment
from throttlewatch.cli.main import cli

BLOCKED = yaml.dump_all([budget(minAvailable=1), deployment(replicas=1)])
LINE = BLOCKED.split("\n").index("---") + 2  # of the Deployment
SOUND = yaml.dump(deployment("sound"))


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else yaml.dump(content))


def audit(*options, paths=(".",)):
    arguments = ["audit", *(f"--filename={path}" for path in paths), *options]
    result = CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


def report(*options, **more):
    """The findings, and the inputs that were not checked."""
    document = json.loads(audit("-ojson", *options, **more)[1])
    return document["findings"], [e["reason"] for e in document["not_checked"] if "file" in e]


def places(findings):
    return [(each["file"], each["line"], *each["built_from"]) for each in findings]
