"""The fuzz targets as seeded property tests: each seed with a few pieces replaced."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import SEEDS

EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 4), st.binary(max_size=6)), max_size=4
)


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
@settings(max_examples=150)
@given(choice=st.integers(0, 9), edits=EDITS)
def test_any_input_gives_sane_values_or_a_clear_refusal(target, choice, edits):
    data = SEEDS[target][choice % len(SEEDS[target])]
    for position, length, piece in edits:
        position %= len(data) + 1
        data = data[:position] + piece + data[position + length :]

    target(data)
