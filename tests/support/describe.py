"""A node's totals, by kubectl and by us."""

import re

from throttlewatch.kube.model.quantities import parse_amounts


def described_totals(text):
    table = text.partition("Allocated resources:")[2]
    cpu, memory = (
        re.search(rf"{name} +(\S+) \(\d+%\) +(\S+)", table).groups() for name in ("cpu", "memory")
    )
    requests, limits = (
        parse_amounts({"cpu": c, "memory": m}) for c, m in zip(cpu, memory, strict=True)
    )
    return [requests.cores, limits.cores, requests.memory_bytes, limits.memory_bytes]


def our_totals(scrape):
    names = ("cpu_{}_cores", "memory_{}_bytes")
    return [
        scrape[f"node_{name.format(kind)}"] for name in names for kind in ("requests", "limits")
    ]
