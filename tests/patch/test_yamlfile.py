import pytest

from throttlewatch.patch.change import Named
from throttlewatch.patch.paths import NULL, EditError
from throttlewatch.patch.yamlfile import YamlFile

CPU = ("r", "limits", "cpu")


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("r:\n  limits:\n    cpu: 1m  # é\n", "2", 'r:\n  limits:\n    cpu: "2"  # é\n'),
        ("# é😀\nr: {limits: {cpu: 1}}", "2", "# é😀\nr: {limits: {cpu: 2}}"),
        ("r: {limits: {cpu: '1'}}", "2m", "r: {limits: {cpu: '2m'}}"),
        ("r: {limits: {cpu: &a 1}}", "2m", "r: {limits: {cpu: &a 2m}}"),
        ("r: {limits: {cpu: 1}}", NULL, "r: {limits: {cpu: null}}"),
        ("r: {x: 1}", NULL, "r: {x: 1, limits: {cpu: null}}"),
        ("r: {} # a\r\n  # b\r\n", "2m", "r: # a\r\n  limits:\r\n    cpu: 2m\r\n  # b\r\n"),
        ("r:\n  # b\nx: 1", "2m", "r:\n  limits:\n    cpu: 2m\n  # b\nx: 1"),
        ("r: ~", "2m", "r:\n  limits:\n    cpu: 2m"),
        ("r:\n    x: 1", "2m", "r:\n    x: 1\n    limits:\n        cpu: 2m"),
        ("r:\n  limits:\n    cpu:\n", "2m", "r:\n  limits:\n    cpu: 2m\n"),
        ("r:\n limits:\n  a: 'x'\n", "2m", "r:\n limits:\n  a: 'x'\n  cpu: '2m'\n"),
        ("x: |\n  a", "2m", "r:\n  limits:\n    cpu: 2m\nx: |\n  a"),
        ("", "2m", "r:\n  limits:\n    cpu: 2m\n"),
        ("---\n# a", "2m", "---\n# a\nr:\n  limits:\n    cpu: 2m"),
        ("{}", "2m", '{"r": {"limits": {"cpu": "2m"}}}'),
        ('{"r":{"x":1}}', "2m", '{"r":{"x":1,"limits":{"cpu":"2m"}}}'),
        (
            '{\n\t"r": {\n\t\t"x": 1\n\t}\n}',
            "2m",
            '{\n\t"r": {\n\t\t"x": 1,\n\t\t"limits": {\n\t\t\t"cpu": "2m"\n\t\t}\n\t}\n}',
        ),
        ("r: {\n  x: 1 # a\n}", "2m", "r: {\n  x: 1, # a\n  limits: {cpu: 2m}\n}"),
        ("x: 1\r\nr:\r\n  limits:\r\n    cpu: 1", None, "x: 1"),
        ("r:\n  limits:\n    # a\n    cpu: 1 # b\nx: 1\n", None, "# a\n# b\nx: 1\n"),
        ("r: {limits: {cpu: 1, x: 2}}", None, "r: {limits: {x: 2}}"),
        ("r: {limits: {x: 2, cpu: 1}}", None, "r: {limits: {x: 2}}"),
        ("r:\n  limits:\n    cpu: 1\n", None, "{}\n"),
        ("r: {limits: {cpu: 1, # a\n  x: 2}}", None, "r: {limits: { # a\n  x: 2}}"),
        ("r: {}\n", None, "r: {}\n"),
    ],
)
def test_a_value_is_written_in_the_style_around_it(before, value, after):
    file = YamlFile(before.encode())

    file.set(0, CPU, value)

    assert file.to_bytes().decode() == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("p:\n- a: |-\n    x\n\nz: 1", "p:\n- a: |-\n    x\n- path: b\n\nz: 1"),
        ("p: [a]", "p: [a, {path: b}]"),
        ("r:\n- a\np: []\n", "r:\n- a\np:\n- path: b\n"),
        ("r:\n  - a\n", "r:\n  - a\np:\n  - path: b\n"),
    ],
)
def test_the_index_after_the_last_item_appends(before, after):
    file = YamlFile(before.encode())

    file.set(0, ("p", len(file.documents[0].get("p", []))), {"path": "b"})

    assert file.to_bytes().decode() == after


def test_the_first_key_of_an_item_gives_its_dash_to_the_next():
    file = YamlFile(b"a: 1\n---\n\xef\xbb\xbfc:\n- r:\n    cpu: 1 # \xe9\n  name: x\n")

    file.set(1, ("c", Named("x"), "r", "cpu"), None)

    assert file.to_bytes() == b"a: 1\n---\n\xef\xbb\xbfc:\n- # \xe9\n  name: x\n"


@pytest.mark.parametrize(
    ("user", "place", "value"),
    [
        *(("*big", place, value) for place in "ab" for value in ("2", None)),
        *(("{<<: *big, x: 1}", *each) for each in (("a", "2"), ("a", None), ("b", None))),
    ],
)
def test_a_shared_value_changes_only_for_all_who_share_it(user, place, value):
    text = f"a: &big {{cpu: 1, memory: 1}}\nb: {user}\n".encode()
    file = YamlFile(text)

    with pytest.raises(EditError, match=f"{place}.cpu is shared through the anchor &big"):
        file.set(0, (place, "cpu"), value)
    assert file.to_bytes() == text

    file.set_all(0, {("a", "cpu"): value, ("b", "cpu"): value})
    assert file.to_bytes() == text.replace(b"cpu: 1, ", b"cpu: 2, " if value else b"")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"a: 1\n---\nb: [\n", "line 4: broken YAML"),
        (b"r: text", "r is not a mapping"),
        (b"r: *x", r"alias \*x has no anchor"),
        (b"r: {{ x }}", "as in a template"),
        (b"[" * 200, "nested deeper"),
        (b"\xff\xfea", "not valid UTF-16"),
    ],
)
def test_what_cannot_be_edited_is_refused_with_the_cause(text, reason):
    with pytest.raises(EditError, match=reason):
        YamlFile(text).set(0, CPU, "1")


def edited(text, values):
    file = YamlFile(text.encode())
    file.set_all(0, values)
    return file.to_bytes().decode()


def test_a_value_that_comes_through_a_merge_key_is_overridden_where_it_is_used():
    text = "all: &all\n  limits: {cpu: 1, memory: 2}\na:\n  <<: *all\nb:\n  <<: *all\n"

    after = edited(text, {("a", "limits", "cpu"): "3"})

    assert after == text.replace("b:", "  limits:\n    cpu: 3\n    memory: 2\nb:")


@pytest.mark.parametrize(
    "head",
    [
        "---\n# This manifest was generated by flux. DO NOT EDIT.\n",
        "# Code generated by tanka\n",
        "# License\n\n# Auto-generated\n---\n",
    ],
)
def test_a_generated_file_is_not_edited(head):
    with pytest.raises(EditError, match="a tool generates it"):
        edited(f"{head}a: 1\n", {("a",): 2})


def test_a_comment_about_other_generated_things_does_not_count():
    head = "# The passwords are generated by the operator.\n"

    assert edited(f"{head}a: 1  # do not edit\n", {("a",): 2}) == f"{head}a: 2  # do not edit\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_text_of_several_lines_stays_a_block(ending):
    text = "a: |-  # ours\n    x: 1\n\n    y: 2\nb: 1\n".replace("\n", ending)

    after = edited(text, {("a",): "x: 3\n\ny: 2", ("c",): "z: 1\n"})

    assert after == text.replace("x: 1", "x: 3") + f"c: |{ending}  z: 1{ending}"
