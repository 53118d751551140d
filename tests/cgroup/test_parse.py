import pytest
from hypothesis import given
from hypothesis import strategies as st

from throttlewatch.cgroup import parse
from throttlewatch.cgroup.readings import CpuCounters
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2


def test_both_versions_give_seconds():
    v1 = b"nr_periods 10\nnr_throttled 4\nwait_sum 7\nthrottled_time 1500000000\n"
    v2 = b"usage_usec 250000\nnice_usec 0\nnr_periods 10\nnr_throttled 4\nthrottled_usec 1500000\n"

    assert V1.counters(v1) == CpuCounters(10, 4, 1.5, None)
    assert V2.counters(v2) == CpuCounters(10, 4, 1.5, 0.25)


def test_without_the_cpu_controller_only_usage_is_known():
    assert V2.counters(b"usage_usec 1000000\nuser_usec 1\n") == CpuCounters(
        usage_seconds=1.0, controller_off=True
    )


def test_period_counts_go_on_past_the_sign_bit():
    text = b"nr_periods -2147483648\nnr_throttled 2147483647\nthrottled_time 0\n"

    assert V1.counters(text)[:2] == (2**31, 2**31 - 1)


@pytest.mark.parametrize("text", [b"max\n", b"9223372036854771712\n", b"9223372036854710272\n"])
def test_no_memory_limit(text):
    assert parse.byte_limit(text) is None


def test_quota():
    assert parse.cpu_max(b"50000 100000\n") == (0.05, 0.1)
    assert parse.cpu_max(b"max 100000\n") == (None, 0.1)
    with pytest.raises(ValueError, match="out of range"):
        parse.cpu_max(b"50000 0\n")


def test_cpu_pressure_of_an_old_kernel_has_no_full_line():
    assert parse.pressure(b"some avg10=0.00 avg60=0.00 avg300=0.00 total=2500000\n") == (2.5, None)


def test_a_key_is_not_found_inside_another():
    assert parse.stat_line(b"total_inactive_file 1\ninactive_file 2\n", b"inactive_file") == 2


WORDS = [b"nr_periods", b"nr_throttled", b"throttled_time", b"throttled_usec", b"usage_usec"]
WORDS += [b"max", b"-1", b"0", b"17", b"9" * 30, b"nan", b"some", b"total=3", b"\n"]


@pytest.mark.parametrize(
    "parser",
    [V1.counters, V2.counters, parse.cpu_max, parse.pressure, parse.held_seconds, parse.byte_limit],
)
@given(st.lists(st.sampled_from(WORDS) | st.binary(max_size=4)))
def test_any_content_gives_sane_numbers_or_a_value_error(parser, words):
    try:
        result = parser(b" ".join(words))
    except ValueError:
        return
    values = result if isinstance(result, tuple) else (result,)
    assert all(value is None or 0 <= value < 2**64 for value in values)
