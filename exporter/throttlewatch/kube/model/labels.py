"""Kubernetes labels as labels of series and alerts."""

import re
from collections.abc import Iterable, Mapping

MOST_ALLOWED = 10
_KEY = re.compile(
    r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII
)


def checked_key(text: str) -> str:
    if not _KEY.fullmatch(text):
        raise ValueError(f"{text!r} is not the key of a label; write it like team or acme.io/team")
    return text


def series_label(key: str) -> str:
    """The chart's _rule-parts.tpl spells it in the same way."""
    return "label_" + re.sub(r"[^A-Za-z0-9_]", "_", key)


def series_labels(keys: Iterable[str], labels: Mapping[str, str]) -> dict[str, str]:
    """One that the pod lacks is empty, which Prometheus and Alertmanager read as absent."""
    return {series_label(key): labels.get(key, "") for key in keys}
