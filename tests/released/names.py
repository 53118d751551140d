"""The released names, and how to find names in what the program prints."""

import json
from collections import defaultdict
from pathlib import Path

import click
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.released.cases import OUTPUTS

RELEASED = yaml.safe_load(Path(__file__).with_name("names.yaml").read_text())


def gone(released, present):
    """Compare two nests of mappings and lists. What is only in `present` is an addition."""
    if not isinstance(released, dict | list):
        return [] if released == present else [f"{released} (now {present})"]
    if isinstance(released, list):
        return [name for name in released if name not in (present or ())]
    missing = []
    for key, inner in released.items():
        if key in (present or ()):
            missing += [f"{key}: {name}" for name in gone(inner, present[key])]
        else:
            missing.append(key)
    return missing


def assert_kept(released, present):
    missing = gone(released, present)
    assert not missing, "\n  ".join(["these released names are gone:", *missing])


def json_fields(*documents):
    """Each object's keys, by its path as jq writes it."""
    found = defaultdict(set)

    def walk(value, path):
        if isinstance(value, list):
            for each in value:
                walk(each, f"{path}[]")
        elif isinstance(value, dict) and not path.endswith(".labels"):  # those keys are the user's
            found[path or "."].update(value)
            for key, each in value.items():
                walk(each, f"{path}.{key}")

    for document in documents:
        walk(document, "")
    return {path: sorted(keys) for path, keys in found.items()}


def recorded(pattern):
    """test_outputs.py shows that today's code gives these documents."""
    return [json.loads(path.read_text()) for path in OUTPUTS.glob(f"{pattern}.json")]


def metrics(*scrapes):
    """Only those that have a series: a HELP line alone feeds no dashboard."""
    found = {}
    for family in (f for text in scrapes for f in text_string_to_metric_families(text)):
        for sample in family.samples:
            entry = found.setdefault(sample.name, {"type": family.type, "labels": []})
            entry["labels"] = sorted({*entry["labels"], *sample.labels})
    return found


def parameters(command, context):
    """Options by each of their spellings, and arguments by their position."""
    found, position = {}, 0
    for parameter in command.get_params(context):
        facts = {}
        if isinstance(parameter.type, click.Choice):
            facts["choices"] = sorted(parameter.type.choices)
        if variables := parameter.envvar:
            facts["env"] = [variables] if isinstance(variables, str) else list(variables)
        if isinstance(parameter, click.Argument):
            position += 1
            found[f"argument {position}"] = facts
            continue
        if parameter.is_flag:
            facts["flag"] = True
        if parameter.multiple:
            facts["repeatable"] = True
        spellings = {*parameter.opts, *parameter.secondary_opts}
        for name in (name for name in spellings if name.startswith("--")):
            short = sorted(each for each in spellings if not each.startswith("--"))
            found[name] = facts | ({"short": short} if short else {})
    return found
