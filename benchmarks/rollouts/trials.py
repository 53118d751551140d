"""Asks `audit` about each case, lets Kubernetes answer too, and keeps both in a folder."""

import itertools
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.rollouts.cases import NAME, Case, generate
from benchmarks.rollouts.oracle import Outcome, Rollout, Stage
from tests.support.inventory import read_manifests
from throttlewatch.audit.finding import Finding
from throttlewatch.audit.run import run_checks

_ERRORS = ("admission-refused", "surge-blocked", "request-fits-no-node", "topology-label-missing")
_INPUTS = ("cluster.json", "workload.json")
_AT_ONCE = 16


class Trial(NamedTuple):
    """What `audit` said of a case, and what then happened."""

    name: str
    summary: str
    redrawn: int  # cases before this one that did not run even before their change
    findings: list[Finding]  # its errors, or else its warnings
    outcome: Outcome
    after_fix: Outcome | None

    @property
    def failed(self) -> bool:
        return self.outcome.result != "finished"

    @property
    def verdict(self) -> str | None:
        return self.findings[0].severity if self.findings else None

    @property
    def disagreement(self) -> str | None:
        if not self.failed:
            return {"error": "false error", "warning": "warning, finished"}.get(self.verdict or "")
        if not self.verdict:
            return "miss"
        return "fix failed" if self.after_fix and self.after_fix.result != "finished" else None

    def describe(self) -> str:
        lines = [f"{self.name}: {self.disagreement}", f"case: {self.summary}"]
        lines.append(f"Kubernetes: {': '.join(filter(None, self.outcome))}")
        for each in self.findings:
            lines += [f"audit: {each.severity} {each.id}: {each.message}", *each.fix.splitlines()]
        if self.after_fix:
            lines.append(f"after the fix: {': '.join(filter(None, self.after_fix))}")
        return "\n  ".join(lines)


def run(plane: Any, seed: int, numbers: Iterable[int], folder: Path) -> list[Trial]:
    stage = Stage(plane)

    def first_that_runs(number: int) -> Trial:
        for attempt in itertools.count():
            case = generate(seed, number, attempt)
            rollout = Rollout(stage, case)
            try:
                if rollout.set_up():
                    return _play(case, rollout, attempt, folder / f"case-{number:03}")
            finally:
                rollout.tear_down()
        raise AssertionError

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(first_that_runs, numbers))


def replay(folder: Path) -> list[Trial]:
    """A fix keeps its saved result only if `audit` still prints the same commands."""
    trials = []
    for path in sorted(folder.glob("*/outcome.json")):
        saved, findings = json.loads(path.read_text()), _ask_audit(path.parent)
        same_fix = saved["after_fix"] and saved["commands"] == _commands(findings)
        after_fix = Outcome(*saved["after_fix"]) if same_fix else None
        case = path.parent.name, saved["summary"], saved["redrawn"]
        trials.append(Trial(*case, findings, Outcome(*saved["outcome"]), after_fix))
    return trials


def _play(case: Case, rollout: Rollout, redrawn: int, folder: Path) -> Trial:
    folder.mkdir(parents=True, exist_ok=True)
    dump = {"apiVersion": "v1", "kind": "List", "items": rollout.dump()}
    for name, content in zip(_INPUTS, (dump, case.after), strict=True):
        (folder / name).write_text(json.dumps(content, indent=1))
    findings = _ask_audit(folder)
    outcome, commands = rollout.change(), _commands(findings)
    after_fix = rollout.fix(commands) if commands and outcome.result != "finished" else None
    saved = {"summary": case.summary, "redrawn": redrawn, "outcome": outcome}
    saved |= {"commands": commands, "after_fix": after_fix}
    (folder / "outcome.json").write_text(json.dumps(saved, indent=1))
    return Trial(folder.name, case.summary, redrawn, findings, outcome, after_fix)


def _ask_audit(folder: Path) -> list[Finding]:
    inventory = read_manifests([str(folder / name) for name in _INPUTS], "default")
    ours = [each for each in run_checks(inventory).findings if each.name == NAME]
    errors = [each for each in ours if each.severity == "error" and each.id in _ERRORS]
    warnings = [each for each in ours if (each.severity, each.id) == ("warning", "surge-blocked")]
    return errors or warnings


def _commands(findings: list[Finding]) -> list[str]:
    return list(dict.fromkeys(line for each in findings for line in each.fix.splitlines()[1:2]))
