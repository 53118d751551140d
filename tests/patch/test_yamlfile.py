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


@pytest.mark.parametrize("user", ["*big", "{<<: *big, x: 1}"])
@pytest.mark.parametrize("place", ["a", "b"])
@pytest.mark.parametrize("value", ["2", None])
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
