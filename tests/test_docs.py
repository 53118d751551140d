"""The references list what the code has, and links lead somewhere."""

import ast
import re

import pytest

from tests.support.programs import ROOT
from throttlewatch.cli.serve import serve
from throttlewatch.daemon.web.catalogue import CONTAINER_METRICS, NODE_METRICS, POD_METRICS


def documented(heading):
    text = (ROOT / "docs/metrics.md").read_text()
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| `([a-z_]+)", section, re.MULTILINE))


def test_the_metrics_reference_matches_the_catalogue():
    assert documented("Containers") == {metric.name for metric in CONTAINER_METRICS}
    assert documented("Pods") == {metric.name for metric in POD_METRICS}
    assert documented("The node") == {metric.name for metric in NODE_METRICS}


def test_the_daemons_own_metrics_are_documented():
    source = (ROOT / "exporter/throttlewatch/daemon/web/selfmetrics.py").read_text()
    names = re.findall(r'yield (?:single|by_label|family)\(\s*"(?:exporter_)?(\w+)"', source)

    assert documented("The exporter") == set(names)


def test_every_option_is_documented():
    text = (ROOT / "docs/configuration.md").read_text()

    assert [option.opts[0] for option in serve.params if f"`{option.opts[0]}`" not in text] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_class_says_what_it_is():
    silent = [
        f"{path.name}: {node.name}"
        for path in (ROOT / "exporter").rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]

    assert silent == []
