"""The user's own settings of the monitor that may have broken a scrape."""

import re

from throttlewatch.doctor import selection
from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.objects import items_at
from throttlewatch.kube.model.pods import Json

_CHARTS_OWN = 4  # relabelings, which come first
_NEEDED_LABELS = ("job", "node", "instance", "namespace", "pod", "container")
_NEEDED_SERIES = (
    "throttlewatch_exporter_build_info",
    "throttlewatch_pod_info",
    "throttlewatch_pod_cpu_significant_throttle_ratio",
)


def without_suspects(facts: Facts, *settings: str) -> str | None:
    """The fix that takes them back. A rule that only adds a label, such as `cluster`, stays."""
    if not (own := selection.monitor(facts.objects)):
        return None
    endpoints = items_at(own, "spec", "podMetricsEndpoints") or items_at(own, "spec", "endpoints")
    endpoint: Json = next(iter(endpoints), {})
    values: Json = {}
    for name in settings:
        path = f"{selection.values_of(own)}.{name}"
        if name == "scrapeTimeout":
            values |= {path: ""} if endpoint.get(name) else {}
            continue
        rules = items_at(endpoint, name)[_CHARTS_OWN if name == "relabelings" else 0 :]
        if (kept := list(filter(_is_harmless, rules))) != rules:
            values[path] = kept
    return facts.fix.values(values) if values else None


def _is_harmless(rule: Json) -> bool:
    action, target = str(rule.get("action", "replace")).lower(), rule.get("targetLabel", "")
    if action in ("replace", "lowercase", "uppercase", "hashmod"):
        return not (target.startswith("__") or target in _NEEDED_LABELS)
    try:
        pattern = re.compile(rule.get("regex", "(.*)"))
    except re.error:
        return False
    if action in ("drop", "keep") and rule.get("sourceLabels") == ["__name__"]:
        return all(bool(pattern.fullmatch(e)) == (action == "keep") for e in _NEEDED_SERIES)
    if action == "labeldrop":
        return not any(map(pattern.fullmatch, _NEEDED_LABELS))
    return action == "labelmap"
