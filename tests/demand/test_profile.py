"""Profiles of any counters at all. How right they are is tested on recordings of the kernel."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from throttlewatch.cgroup.readings import Tick
from throttlewatch.demand.profile import Profile, Subject, build_profile, steadied
from throttlewatch.demand.trace import MAX_TICKS, Trace

STEPS = st.tuples(
    st.sampled_from([0.001, 0.047, 0.047, 0.047, 0.25, 9.0]),
    st.sampled_from([0.0, 0.0, 0.001, 0.02, 0.3, -5.0]),
    *[st.integers(0, 2), st.sampled_from([0, 0, 0, 1, 40]), st.sampled_from([0, 0.05, 3.0])] * 2,
    st.sampled_from([0.0, 0.0, 0.02, 0.05]),
)
REGULAR = 0.047, 0.02, 1, 1, 0.05, 0, 0, 0, 0.02


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=20, max_size=120), st.sampled_from([0.001, 0.02, 0.4]))
def test_any_counters_give_a_falling_curve_and_advice_above_the_limit(steps, quota):
    trace = Trace(0.1)
    for sums in itertools.accumulate(steps, lambda a, b: tuple(map(sum, zip(a, b, strict=True)))):
        trace.add(Tick(*sums))
    if not trace.seconds:
        return

    profile = build_profile(trace, Subject(quota, 0.1, 0.05))

    ratios = [ratio for _, ratio, _ in profile.curve]
    assert ratios == sorted(ratios, reverse=True)
    assert all(0 <= ratio <= 1 for ratio in [*ratios, round(profile.stalled_share, 6)])
    assert (profile.limit_cores or profile.ceiling_cores) > quota / 0.1


def test_a_pause_is_cut_out_in_whole_periods():
    trace = Trace(0.1)
    for time, usage in ((1.0, 1.0), (1.05, 1.01), (61.08, 9.0), (61.13, 9.01)):
        trace.add(Tick(time, usage, 0, 0, 0.0))

    pairs = zip(trace.column("time"), trace.column("usage_seconds"), strict=True)
    assert [(round(t, 3), round(used, 3)) for t, used in pairs] == [
        (1.0, 1.0),
        (1.05, 1.01),
        (1.13, 1.02),
    ]


def test_the_picture_has_the_kernels_counts_for_the_limit_with_the_higher_ratio():
    """Of every 10 periods 4 are active. The container's limit throttles 1, and the pod's 2."""
    trace = Trace(0.1)
    for step in range(600):
        rounds, within = divmod(int(step * 0.47), 10)
        active, own, pods = (most * rounds + min(most, within) for most in (4, 1, 2))
        trace.add(Tick(step * 0.047, active / 50, active, own, own / 20, active, pods, pods / 20))

    profile = build_profile(trace, Subject(0.03, 0.1, 0.05))

    assert len(profile.periods) == 100
    assert (profile.counted.throttled_periods, profile.counted.periods) == (20, 40)


def test_a_trace_is_bounded():
    trace = Trace(0.1)
    for step in range(MAX_TICKS + 50):
        trace.add(Tick(step * 0.047, 0.0, 0, 0, 0.0))

    assert len(trace.column("time")) == MAX_TICKS


def test_advice_moves_only_for_a_real_change():
    def after(new):
        profile = Profile(Subject(0.02, 0.1, 0.05), 60, 0.1, 1, 0.1, (), 1.1)
        return steadied(profile._replace(limit_cores=0.5), profile._replace(limit_cores=new))

    limits = [after(new).limit_cores for new in (0.47, 0.51, None, 0.6, 0.3)]

    assert limits == [0.5, 0.5, 0.5, 0.6, 0.3]


@settings(max_examples=100)
@given(st.lists(st.lists(STEPS | st.just(REGULAR), max_size=6), max_size=8))
def test_ticks_in_batches_give_the_trace_of_single_ticks(batches):
    singly, at_once, sums = Trace(0.1), Trace(0.1), [0.0] * len(Tick._fields)
    for steps in batches:
        ticks = [Tick(*(sums := [a + b for a, b in zip(sums, s, strict=True)])) for s in steps]
        at_once.extend(ticks)
        for tick in ticks:
            singly.add(tick)

    assert [at_once.column(f) for f in Tick._fields] == [singly.column(f) for f in Tick._fields]
