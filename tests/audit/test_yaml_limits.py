"""A document past a limit is refused, and the others in its file are still read."""

from throttlewatch.manifests import yamltree
from throttlewatch.manifests.documents import Manifest, manifests_in

SOUND = "kind: Service\nmetadata: {name: &name web, labels: {app: *name}}\n"


def readable(text):
    return [isinstance(each, Manifest) for each in manifests_in(f"{text}\n---\n{SOUND}", "file")]


def test_too_many_values(monkeypatch):
    monkeypatch.setattr(yamltree, "MAX_VALUES", 100)

    assert readable(f"kind: List\nsizes: {list(range(100))}") == [False, True]


def test_an_alias_bomb():
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(9))

    assert readable("\n".join(["a0: &a0 x", *levels])) == [False, True]
