"""Changes as one file for any kustomization, made without seeing it."""

import re
from collections.abc import Sequence
from typing import Any

from throttlewatch.patch.change import Named, ObjectChange, Patch, Path
from throttlewatch.patch.dump import to_yaml
from throttlewatch.patch.patches import can_merge, json_patch, merge_patch
from throttlewatch.patch.paths import EditError

# Unlike `patches`, these run last: they see the names that the cluster has, and win over patches.
_HEADER = """\
# Save this as throttlewatch.yaml beside your kustomization.yaml, and add there:
#
#   transformers:
#     - throttlewatch.yaml
#
# It applies to objects that are built with the namespaces and names below, so the manifests or
# the kustomization must set the namespace. Kustomize moves a patched container to the front of
# its pod. `throttlewatch plan -f FOLDER --write` has neither of these limits.
"""


def kustomize_patches(changes: Sequence[Patch]) -> str:
    """A change that needs the files is named in a comment."""
    notes, documents = [], []
    for change in changes:
        try:
            documents += [_transformer(each) for each in change.objects if each.values]
        except EditError as error:
            first = change.objects[0]
            subject = re.sub(r"[^ -~]", "?", f"{first.kind} {first.namespace}/{first.name}")
            notes.append(f"# Left out: {subject}, since {error}. Use -f for it.\n")
    if not documents:
        return "".join(notes) or "# There is nothing to change.\n"
    return "---\n".join([_HEADER + "".join(notes), *documents])


def _transformer(change: ObjectChange) -> str:
    kind, namespace, name, values = change
    selector = {"kind": kind, "namespace": namespace, "name": name}
    by_name = any(isinstance(step, Named) for path in values for step in path)
    # Init containers run in their order, which a merge patch would change.
    mergeable = can_merge(kind, values) and not any("initContainers" in path for path in values)
    metadata = {"name": f"throttlewatch.{namespace}.{kind.lower()}.{name}"}
    if by_name and not mergeable:
        if None in values.values():
            raise EditError("removing a value from this container takes its index")
        replacements = [_replacement(selector, path, value) for path, value in values.items()]
        head = {"apiVersion": "builtin", "kind": "ReplacementTransformer", "metadata": metadata}
        return "# This needs kustomize 5.7 or later.\n" + to_yaml(
            head | {"replacements": replacements}
        )
    own = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}  # the target's are kept
    patch = own | merge_patch(values) if mergeable else json_patch(values, None)
    target = selector | {"name": name.replace(".", r"\.")}
    head = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": metadata}
    return to_yaml(head | {"target": target, "patch": to_yaml(patch)})


def _replacement(selector: dict[str, str], path: Path, value: Any) -> dict[str, Any]:
    field = ".".join(f"[name={s.name}]" if isinstance(s, Named) else str(s) for s in path)
    target = {"select": dict(selector), "fieldPaths": [field], "options": {"create": True}}
    return {"sourceValue": str(value), "targets": [target]}
