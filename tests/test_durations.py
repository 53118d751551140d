import pytest
from hypothesis import given
from hypothesis import strategies as st

from throttlewatch.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("500ms", 0.5), ("5m", 300), ("1h30m", 5400), ("1m5ms", 60.005), ("0", 0)]
)
def test_prometheus_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1.5s", "-1s", "30m1h", "5 m", "5M", "1s\n"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="write it like"):
        parse_duration(text)


@given(st.integers(0, 10**11))
def test_round_trip(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000
