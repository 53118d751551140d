"""The monitor, run on a recording."""

import dataclasses

from throttlewatch.demand.policy import Policy
from throttlewatch.errors import UserError
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import ProfilingBudget
from throttlewatch.recording.files import Recording


def analyse(recording: Recording, policy: Policy) -> Monitor:
    """As at its end. A short recording shortens the window, or no throttling would count."""
    times = recording.times()
    if len(times) < 2:
        raise UserError(f"{recording.path} holds too few samples; record for longer")
    if (length := times[-1] - times[0]) < policy.window:
        policy = dataclasses.replace(policy, window=length, shortened=True)
    monitor = Monitor(policy, ProfilingBudget(at_once=10_000, rest=0))
    for frame, names in recording:
        monitor.observe(frame, names, last=frame.time == times[-1])
    return monitor
