import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from throttlewatch.kube.client.lists import ListParser

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


def parsed(data, size, most=10_000, take=None):
    items = []
    parser = ListParser(take or items.append, most)
    for start in range(0, len(data), size):
        parser.feed(data[start : start + size])
    return items, parser.finish()


@given(st.lists(VALUES, max_size=4), VALUES, VALUES, st.integers(1, 40), st.sampled_from([None, 1]))
def test_any_cut_gives_what_the_whole_gives(items, before, after, size, indent):
    whole = {"kind": before, "items": items, "metadata": after}

    found = parsed(json.dumps(whole, ensure_ascii=False, indent=indent).encode(), size)

    assert found == (items, {"kind": before, "metadata": after})


@pytest.mark.parametrize(
    "data",
    [b"", b"<html>", b"[]", b'{"items":[{}', b'{"items":[x]}', b'{"a":' + b"[" * 9000, b"\xff"],
)
def test_anything_else_is_refused(data):
    with pytest.raises(ValueError):  # noqa: PT011
        parsed(data, 7000)


def test_memory_follows_one_item_and_not_the_list():
    item = json.dumps({"env": [{"name": f"n{n}", "value": "v"} for n in range(200)]})
    data = f'{{"items":[{",".join([item] * 1000)}]}}'.encode()
    taken = []

    tracemalloc.start()
    parsed(data, 65536, most=100_000, take=lambda each: taken.append(len(each["env"])))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert taken == [200] * 1000
    assert peak < len(data) / 10
