"""Seeded files as people save them. PyYAML's own loader and a diff of the text are the judges."""

import codecs
import copy
import json
import random
import re

import pytest
import yaml

from throttlewatch.gitops.output import write
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.repository import Repository
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.patch.change import Named, ObjectChange, Patch

POD = ("spec", "template", "spec")
KINDS = {
    "Deployment": ("apps/v1", POD),
    "Rollout": ("argoproj.io/v1alpha1", POD),
    "CronJob": ("batch/v1", ("spec", "jobTemplate", *POD)),
}
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "latin-1"),
]
FIELDS = [(side, name) for side in ("requests", "limits") for name in ("cpu", "memory")]
# What an edit may add or take away. Every value in `resources` has a digit, and no other has.
EDITABLE = re.compile(
    r"""["']?\b(resources|requests|limits|cpu|memory|null|\d[\w.]*)\b["']?|[{}:,~]"""
)
COMMENT = re.compile(r"#[^\r\n]*")


def shuffled(chance, mapping):
    return dict(chance.sample(list(mapping.items()), len(mapping)))


def with_resources(chance, holder):
    sizes = {}
    for side, name in chance.sample(FIELDS, chance.randint(0, 4)):
        sizes.setdefault(side, {})[name] = chance.choice(["100m", "1", 1, 0.5, "64Mi"])
    if sizes or chance.random() < 0.6:
        holder["resources"] = sizes or chance.choice([{}, None, {"limits": {}}])
    return shuffled(chance, holder)


def workload(chance, name):
    kind = chance.choice(list(KINDS))
    version, path = KINDS[kind]
    lists = {
        key: [
            with_resources(chance, {"name": n, "image": "shop", "args": ["a\nb\n"]}) for n in names
        ]
        for key, names in (("containers", ["app", "proxy"]), ("initContainers", ["init"]))
    }
    found = with_resources(chance, lists)
    for key in reversed(path):
        found = {key: found}
    head = {"apiVersion": version, "kind": kind, "metadata": {"name": name}}
    return shuffled(chance, head | found)


def planned(chance, raw):
    """A change, which is also made in `raw`."""
    path, pod, values = KINDS[raw["kind"]][1], raw, {}
    for key in path:
        pod = pod[key]
    holders = [(path, pod)] + [
        ((*path, key, Named(each["name"])), each)
        for key in ("containers", "initContainers")
        for each in pod[key]
    ]
    for start, holder in chance.sample(holders, 2):
        for side, name in chance.sample(FIELDS, chance.randint(1, 4)):
            new = values[*start, "resources", side, name] = chance.choice(["750m", "2", None])
            holder["resources"] = holder.get("resources") or {}
            holder["resources"].setdefault(side, {})[name] = new
    return Patch([ObjectChange(raw["kind"], "default", raw["metadata"]["name"], values)])


def as_yaml(chance, documents, flow):
    def restyle(node, flow):
        if isinstance(node, yaml.ScalarNode):
            if node.tag.endswith("str"):
                node.style = "|" if "\n" in node.value else chance.choice([None] * 4 + ["'", '"'])
            elif node.tag.endswith("null") and not flow:
                node.value = chance.choice(["", "~", "null"])
            return
        node.flow_style = flow or chance.random() < 0.1
        for each in node.value:
            for inner in each if isinstance(each, tuple) else [each]:
                restyle(inner, node.flow_style)

    nodes = [yaml.representer.SafeRepresenter(sort_keys=False).represent_data(d) for d in documents]
    for node in nodes:
        restyle(node, flow)
    layout = {"indent": chance.choice([2, 3, 4]), "width": chance.choice([30, 999])}
    lines = yaml.serialize_all(nodes, explicit_start=chance.random() < 0.5, **layout).splitlines()
    for index, line in enumerate(lines):
        if (
            re.search(r"(resources|limits|requests|cpu|memory|image)['\"]?:[^|]*$", line)
            and '"a' not in line
        ):
            lines[index] += chance.choice(["", "", f"  # é {index}", f"\n# cpu: {index}", "\n"])
    return "\n".join(lines)


def saved(chance, objects):
    form = chance.choice(["json", "flow", "list", "documents", "documents"])
    documents = objects if form in ("flow", "documents") else [{"kind": "List", "items": objects}]
    if form == "json":
        text = json.dumps(documents[0], indent=chance.choice([None, 2, 4, "\t"]))
    else:
        text = as_yaml(chance, documents, form == "flow")
    ends = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    # Without its line end, a final block scalar would be another text.
    text += "\n" if text.endswith(" b") else chance.choice(["\n", ""])
    return form, re.sub("\n", lambda _: chance.choice(ends), text)


def parsed(form, text):
    documents = [json.loads(text)] if form == "json" else yaml.load_all(text, yaml.CSafeLoader)
    return [each for document in documents for each in document.get("items", [document])]


def meaning(value):
    """As the API server reads it."""
    if isinstance(value, dict):
        inner = {key: meaning(each) for key, each in value.items() if each is not None}
        return {key: each for key, each in inner.items() if each != {}}
    return [*map(meaning, value)] if isinstance(value, list) else str(value)


def untouchable_words(text):
    return EDITABLE.sub(" ", COMMENT.sub("", text)).split()


def untouchable_lines(text):
    """With their indentation and line ends. An edit may add a comma or a dash to a neighbor."""
    return re.findall(r"""(?m)^ *(?:["']?(?:kind|apiVersion)["']?: [^\s{},]*|---)\r?\n""", text)


def check(seed, path):
    chance = random.Random(seed)
    objects = [workload(chance, name) for name in ("web", "api")]
    form, before = saved(chance, objects)
    mark, codec = chance.choice(ENCODINGS)
    path.write_bytes(mark + before.encode(codec))
    expected = copy.deepcopy(objects)
    changes = [planned(chance, each) for each in expected[: chance.randint(1, 2)]]
    assert parsed(form, before) == objects

    edits = Repository(Reading([str(path)], BuildOptions())).edit(changes)
    write(edits)

    data = path.read_bytes()
    after = data.removeprefix(mark).decode(codec)
    assert edits.left_alone == []
    assert data.startswith(mark)
    assert meaning(parsed(form, after)) == meaning(expected)
    assert COMMENT.findall(after) == COMMENT.findall(before)
    assert untouchable_words(after) == untouchable_words(before)
    assert set(re.findall("\r?\n", after)) <= set(re.findall("\r?\n", before))
    assert after.endswith("\n") == before.endswith("\n")
    remaining = iter(after.splitlines(keepends=True))
    assert [line for line in untouchable_lines(before) if line not in remaining] == []
    if len(changes) == 1 and form == "documents":
        assert after.endswith(before[before.rindex("---") :])
    assert Repository(Reading([str(path)], BuildOptions())).edit(changes)[:2] == ([], [])


@pytest.mark.parametrize("first_seed", range(0, 75, 25))
def test_writing_changes_nothing_but_the_planned_values(first_seed, tmp_path):
    for seed in range(first_seed, first_seed + 25):
        check(seed, tmp_path / f"{seed}.yaml")
