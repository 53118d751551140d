"""The references list what the code has, and links lead somewhere."""

import ast
import re

import pytest

from tests.support.programs import ROOT
from throttlewatch.cli.serve import serve
from throttlewatch.daemon.web.catalogue import (
    CONTAINER_METRICS,
    NODE_METRICS,
    POD_METRICS,
    RUN_METRICS,
)

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("e2e/*.md"), *ROOT.glob("docs/**/*.md")])


def documented(heading):
    text = (ROOT / "docs/metrics.md").read_text()
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| `([a-z_]+)", section, re.MULTILINE))


def test_the_metrics_reference_matches_the_catalogue():
    assert documented("Containers") == {metric.name for metric in CONTAINER_METRICS}
    assert documented("Pods") == {metric.name for metric in POD_METRICS}
    assert documented("Runs") == {metric.name for metric in RUN_METRICS}
    assert documented("The node") == {metric.name for metric in NODE_METRICS}


def test_the_daemons_own_metrics_are_documented():
    source = (ROOT / "exporter/throttlewatch/daemon/web/selfmetrics.py").read_text()
    names = re.findall(r'yield (?:single|by_label|family)\(\s*"(?:exporter_)?(\w+)"', source)

    assert documented("The exporter") == set(names)


def test_every_option_is_documented():
    text = (ROOT / "docs/configuration.md").read_text()

    assert [option.opts[0] for option in serve.params if f"`{option.opts[0]}`" not in text] == []


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())

    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    text = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == []


def test_every_page_that_the_source_names_exists():
    folders = "exporter", "deploy", "dashboards", "benchmarks", "e2e", ".github", ".ci"
    files = [ROOT / "Dockerfile", *PAGES, *(p for f in folders for p in (ROOT / f).rglob("*"))]
    named = {
        (file.name, link)
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text(errors="ignore"))
    }

    assert named
    assert sorted(each for each in named if not (ROOT / each[1]).exists()) == []


def test_every_public_class_says_what_it_is():
    silent = [
        f"{path.name}: {node.name}"
        for path in (ROOT / "exporter").rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]

    assert silent == []
