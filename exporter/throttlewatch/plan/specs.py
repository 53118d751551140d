"""The objects that a plan is checked against: the cluster's, under those in the user's files."""

from collections.abc import Iterable, Sequence

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.objects import KINDS, Object
from throttlewatch.patch.managers import Manager, manager_of
from throttlewatch.plan.planner import Setting
from throttlewatch.rollout.inventory import Inventory, inventory_of


def setting_of(
    live: Inventory | None, written: Sequence[Object] | None, kubectl_options: Sequence[str] = ()
) -> Setting:
    running: list[Object] = [each for kind in KINDS for each in live.of_kind(kind)] if live else []
    inventory = live
    if live and written:
        inventory = Inventory([*running, *written], live.lacking, live=True)
    elif written is not None and not live:
        inventory = inventory_of(written)
    return Setting(inventory, _managers([*(written or ()), *running]), kubectl_options)


def _managers(objects: Iterable[Object]) -> dict[WorkloadKey, Manager]:
    found = {}
    for each in (each for each in objects if each.kind != "Pod"):
        operator = each.operator and Manager(*each.operator)
        if manager := operator or manager_of(each.metadata.labels, each.metadata.annotations):
            found[each.key] = manager
    return found
