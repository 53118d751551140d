"""Two scrapes of a real kubelet's /metrics/cadvisor (Kubernetes 1.34), trimmed to CPU series."""

import gzip
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families


def _read(number):
    path = Path(__file__).with_name("kubelet") / f"cadvisor-{number}.txt.gz"
    families = text_string_to_metric_families(gzip.decompress(path.read_bytes()).decode())
    return {(s.name, tuple(s.labels.items())): s for each in families for s in each.samples}


def captured_series():
    """Yields each series' name, labels, first value, and its growth in a second."""
    first, second = _read(0), _read(1)
    for key, a in first.items():
        b = second[key]
        growth = (b.value - a.value) / (b.timestamp - a.timestamp) if b.value != a.value else 0
        yield a.name, a.labels, a.value, growth


def page(series, seconds):
    """What the kubelet would serve if its pods had gone on so for that long."""
    lines = []
    for name, labels, value, growth in series:
        text = ",".join(f'{key}="{label}"' for key, label in labels.items())
        lines.append(f"{name}{{{text}}} {value + growth * seconds}\n")
    return "".join(lines).encode()
