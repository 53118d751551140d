"""New YAML, written so that Kubernetes reads it as we do."""

import re
from typing import Any

import yaml

NO_TEXT_IN_GO = re.compile(r"[yn]|[\d._]+(e-?\d+)?|0o\d+", re.IGNORECASE)  # as Kubernetes reads it


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "'" if NO_TEXT_IN_GO.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False)
