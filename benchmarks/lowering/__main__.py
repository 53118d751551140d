"""Observe services with generous values, plan, and restart each under its new ones.

It needs root, cgroup v1, gcc and Prometheus, on a quiet machine.
"""

import argparse
import asyncio
import math
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.lowering.observe import PLANS, Observed, Values, observe
from benchmarks.lowering.restart import Key, Outcome, restart_all
from benchmarks.lowering.services import SERVICES, Service
from benchmarks.report import count, machine, print_table, require
from benchmarks.usage_rules import RULES
from throttlewatch.demand.parallelism import quantile
from throttlewatch.remedy.values import Options

_MAX_DELAY = Options().max_delay
_MOST_DELAY, _LEAST_FREED = 1.5 * _MAX_DELAY, 0.7
_DOWNSIZE = next(iter(PLANS))

_ByService = dict[str, Values]


def _best_request(service: Service) -> float:
    """From what the service really does, with no margin: what no advice could beat."""
    work = service.work("first", 150, 100)
    cores = sum(size for _, size in work) / 150
    if service.is_restarted_by_a_probe:
        allowed = service.allowed / 2 if service.guaranteed else service.allowed
        cores = max(cores, service.start_work / (allowed - service.start_wait))
    if service.guaranteed:
        bursts: dict[float, float] = defaultdict(float)
        for arrival, size in work:
            bursts[arrival] += size
        burst = max(bursts.values())
        cores = max(cores, min(10 * burst, 1 / (1 / service.threads + _MAX_DELAY / burst)))
    return 1000 * cores


def _rivals(services: Sequence[Service], observed: Observed) -> dict[str, _ByService]:
    """See usage_rules.py. They get the usage of each second of the work, without its start."""
    found: dict[str, _ByService] = {"VPA": {}, "KRR": {}, "KRR's `simple_limit`": {}}
    for each in services:
        usage = observed.usage[each.name][-140:]
        request = round(1000 * RULES["VPA at 1:1"](usage))
        limit = each.limit and round(request * each.limit / each.request)
        found["VPA"][each.name] = Values(request, limit)
        request, low, limit = (
            max(10, round(1000 * quantile(usage, q))) for q in (0.95, 0.66, 0.96)
        )
        found["KRR"][each.name] = Values(request, None)
        found["KRR's `simple_limit`"][each.name] = Values(low, limit)
    return found


def _keys(service: Service, values: Values) -> tuple[Key, Key]:
    """A full node gives a container its request, which a limit of that size stands in for."""
    on_a_quiet_node = service, values.limit, False
    if values.request == values.limit or not service.is_restarted_by_a_probe:
        return on_a_quiet_node, on_a_quiet_node
    return on_a_quiet_node, (service, values.request, True)


def _scores(
    services: Sequence[Service], values: _ByService, outcomes: dict[Key, Outcome]
) -> tuple[list[bool], list[bool], list[bool], float]:
    quiet, full = zip(*(_keys(each, values[each.name]) for each in services), strict=True)
    failed, failed_when_full = (
        [outcomes[key].start > key[0].allowed for key in keys if key[0].is_restarted_by_a_probe]
        for keys in (quiet, full)
    )
    freed = sum(each.request - values[each.name].request for each in services)
    best = sum(each.request - _best_request(each) for each in services)
    return failed, failed_when_full, [outcomes[k].delay > _MOST_DELAY for k in quiet], freed / best


def _report(
    services: Sequence[Service], rules: dict[str, _ByService], outcomes: dict[Key, Outcome]
) -> dict[str, bool]:
    def cell(service: Service, values: Values) -> str:
        start, delay = outcomes[_keys(service, values)[0]]
        late = "over 5 s" if delay == math.inf else f"{1000 * delay:.0f} ms"
        limit = f"{values.limit}m" if values.limit else "none"
        return f"{values.request}m, {limit}: {start:.1f} s, {late}"

    print(f"{machine()}. * is held out. A cell has the request, the limit, start and delay.\n")
    print_table(
        ["Service", "Probe allows", "Best request", *PLANS],
        (
            [
                each.name + "*" * each.held_out,
                f"{each.allowed} s" if each.is_restarted_by_a_probe else "-",
                f"{_best_request(each):.0f}m",
                *(cell(each, rules[title][each.name]) for title in PLANS),
            ]
            for each in services
        ),
    )
    targets = {}
    sets = {"Held out": [each for each in services if each.held_out], "All": services}
    for name, members in ((name, members) for name, members in sets.items() if members):
        rows = []
        for title, values in rules.items():
            failed, when_full, late, freed = _scores(members, values, outcomes)
            limits = [values[each.name].limit for each in members]
            changed = [a for a, each in zip(limits, members, strict=True) if a and a != each.limit]
            median = f", at a median of {statistics.median(changed):.0f}m" if changed else ""
            shares = *map(count, (failed, when_full, late)), f"{freed:.0%}"
            rows.append([title, *shares, f"{len(changed)}{median}"])
            if title in PLANS:
                targets[f"{name}, {title}: no probe fails"] = not any(failed + when_full)
                targets[f"{name}, {title}: no work is late"] = not any(late)
            if title == _DOWNSIZE:
                targets[f"{name}: it frees {_LEAST_FREED:.0%} of the best"] = freed >= _LEAST_FREED
        header = "Probes fail", "On a full node", "Work is late", "Cores freed, of the best"
        print_table([name, *header, "New limits"], rows)
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out services")
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--save", type=Path, help="a new folder for the plans and the history")
    given = parser.parse_args()
    services = [each for each in SERVICES if not (given.tuning and each.held_out)]
    with tempfile.TemporaryDirectory() as scratch:
        home = given.save or Path(scratch)
        home.mkdir(exist_ok=not given.save)
        observed = asyncio.run(observe(services, home))
        rules = observed.plans | ({} if given.no_rivals else _rivals(services, observed))
        keys = (k for values in rules.values() for s in services for k in _keys(s, values[s.name]))
        outcomes = asyncio.run(restart_all(keys, home))
    require(_report(services, rules, outcomes))


if __name__ == "__main__":
    main()
