"""An onset in words and in JSON, for `explain` and `report`."""

import math

from throttlewatch.history.revisions.onset import Because, Onset
from throttlewatch.history.revisions.releases import ALIKE
from throttlewatch.kube.model.pods import Json
from throttlewatch.text import counted, cpu_quantity, timestamp, upper_first, utc_minute


def onset_json(onset: Onset) -> Json:
    return {
        "at": timestamp(onset.at),
        "because": onset.because.value,
        "revision": onset.revision or None,
        "usage_before_cores": onset.before and round(onset.before.each, 3),
        "usage_after_cores": onset.after and round(onset.after.each, 3),
        "previous_revision": onset.release and onset.release.rollout.previous,
        "node": onset.node,
        "summary": onset_words(onset),
    }


def onset_words(onset: Onset) -> str:
    said = [f"Began at {utc_minute(onset.at)}{_what_changed(onset)}.", _usage(onset)]
    if onset.lowering and onset.because is not Because.LIMIT_LOWERED:
        said.append(f"{upper_first(_lowered(onset))} too.")
    if onset.only_at_starts:
        said.append("So far, only starting pods were throttled.")
    if onset.returns:
        said.append(f"It has come back {counted(onset.returns, 'time')} since.")
    return " ".join(filter(None, said))


def _what_changed(onset: Onset) -> str:
    before, after, revision = onset.before, onset.after, f"revision {onset.revision}"
    earlier = f" at {utc_minute(onset.changed_at)}" if onset.changed_at else ""
    if onset.because is Because.RELEASE and onset.release:
        if not earlier:
            return f" with {revision}"
        times = f"{onset.release.factor:.1f} times the CPU of {onset.release.rollout.previous}"
        return f", since {revision} uses {times}. It was rolled out{earlier}"
    if onset.because is Because.LIMIT_LOWERED:
        return f", {'after' if earlier else 'when'} {_lowered(onset)}{earlier}"
    if onset.because is Because.REPLICAS_FELL and before and after:
        return f", when its replicas fell from {before.replicas} to {after.replicas}"
    if onset.because is Because.NODE:
        return f", only on node {onset.node}. That node is slower, or its replicas get more load"
    if onset.because is Because.LOAD_ROSE:
        return ", when the load rose"
    return _unknown(onset, f"{revision} was rolled out{earlier}")


def _unknown(onset: Onset, rolled_out: str) -> str:
    before, after = onset.before, onset.after
    if onset.is_first_pod:
        return ", with its first pod"
    if onset.release:
        when = "after" if onset.changed_at else "when"
        return f", {when} {rolled_out}. Whether that release or the load did it cannot be told"
    if before and after and after.replicas < before.replicas and after.total > ALIKE * before.total:
        return f", when the load rose and its replicas fell to {after.replicas}"
    return ". What changed then is unknown"


def _lowered(onset: Onset) -> str:
    assert onset.lowering
    before, after = onset.lowering.before, cpu_quantity(onset.lowering.after)
    if before == math.inf:
        return f"it got a CPU limit of {after}"
    return f"its CPU limit was lowered from {cpu_quantity(before)} to {after}"


def _usage(onset: Onset) -> str:
    if not (onset.before and onset.after):
        return ""
    before, after = cpu_quantity(onset.before.each), cpu_quantity(onset.after.each)
    whose = "each pod there" if onset.node else "each pod"
    of = f" of container {onset.container}" if onset.container and onset.has_others else ""
    same = ", under the same limit" if onset.has_same_limit else ""
    moved = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    return f"Usage{of} for {whose} {moved}{same}."
