"""The analysis, run on a recording."""

import dataclasses

from throttlewatch.demand.policy import Policy
from throttlewatch.errors import UserError
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.monitor.profiling import Budget
from throttlewatch.recording.files import Recording


def analyse(recording: Recording, policy: Policy) -> Monitor:
    """As at its end. A short recording shortens the window, or all would be below the floor."""
    times = [frame.time for frame, _ in recording]
    if len(times) < 2:
        raise UserError(f"{recording.path} holds too few samples; record for longer")
    policy = dataclasses.replace(policy, window=min(policy.window, times[-1] - times[0]))
    monitor = Monitor(policy, Budget(quotas=10_000, rest=0))
    for frame, names in recording:
        monitor.observe(frame, names)
    monitor.conclude()
    return monitor
