"""The workloads that are named on the command line."""

import difflib
from collections.abc import Collection, Sequence

from throttlewatch.errors import UserError
from throttlewatch.explain.target import spells
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.text import some


def chosen(words: Sequence[str], known: Collection[WorkloadKey]) -> set[WorkloadKey]:
    """Each word is KIND/NAME. A mistyped one must not read as "no change is needed"."""
    found: set[WorkloadKey] = set()
    for word in words:
        kind, _, name = word.partition("/")
        own = {key for key in known if key.name == name and spells(kind, key.kind)}
        if len(namespaces := sorted({key.namespace for key in own})) > 1:
            raise UserError(f"{word} runs in {some(namespaces)}; name one with -n")
        if not own:
            near = difflib.get_close_matches(name, {key.name for key in known}, 3, 0.7)
            names = sorted(
                {f"{k.kind.lower()}/{k.name}" for k in known if k.name in near and k.kind}
            )
            fix = f"did you mean {' or '.join(names)}?" if names else "check -n and --since"
            raise UserError(f"Prometheus has no pod of {word}; {fix}")
        found |= own
    return found
