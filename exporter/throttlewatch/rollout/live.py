"""Objects from a cluster, a page at a time."""

import asyncio
import re
from collections.abc import Callable

from pydantic import ValidationError

from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster, resource_path
from throttlewatch.manifests.objects import CLUSTER_WIDE, KINDS, OPTIONAL, Object
from throttlewatch.manifests.parts import complaint
from throttlewatch.manifests.source import Capabilities
from throttlewatch.patch.paths import at
from throttlewatch.rollout.inventory import Inventory

_FIELDS = {"Pod": "status.phase!=Succeeded,status.phase!=Failed", "Event": "reason=FailedCreate"}
# Their owners keep ten of each, and their pods name the owner anyway.
_REVISIONS = (("ReplicaSet", "Deployment"), ("ReplicaSet", "Rollout"))
_AT_ONCE = 4
_AUTOSCALER_STATUS = "cluster-autoscaler-status"
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


async def read_cluster(
    cluster: Cluster,
    namespace: str | None,
    progress: Callable[[int], None] | None = None,
    most_nodes: float = float("inf"),
) -> Inventory:
    """Other namespaces' pods tell how full the nodes are. Past `most_nodes` they are not read."""
    lacking: dict[str, str] = {}
    turns = asyncio.Semaphore(_AT_ONCE)

    async def listed(kind: str, scope: str | None, label: str = "") -> list[Object]:
        resource, model = KINDS[kind]
        found = []
        try:
            async with turns:
                path = resource_path(resource, scope)
                async for raw in cluster.each(path, progress, fieldSelector=_FIELDS.get(kind)):
                    owners = raw["metadata"].get("ownerReferences") or ()
                    if not any((kind, each.get("kind")) in _REVISIONS for each in owners):
                        found.append(model.model_validate(raw | {"kind": kind}))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            if kind in OPTIONAL and (error.status == 404 or not await is_served(cluster, resource)):
                return []
            plural = resource.rpartition("/")[2]
            where = f"in {scope}" if scope else "in the whole cluster"
            why = (
                f"you may not list {plural} {where}"
                if error.status == 403
                else f"the server has no {resource}"
            )
            lacking[label or kind] = why
        except ValidationError as error:
            lacking[label or kind] = f"a {kind} cannot be read ({complaint(error)})"
            found.clear()
        return found

    nodes = await listed("Node", None)
    kinds = [kind for kind in KINDS if kind != "Node"]
    pods: list[Object] = []
    if namespace and len(nodes) > most_nodes:
        lacking["room"] = (
            f"the cluster is large; 'throttlewatch audit -n {namespace}' reads all its pods"
        )
    elif namespace and nodes and (pods := await listed("Pod", None, "room")):
        kinds.remove("Pod")
    tasks = [
        asyncio.create_task(listed(k, None if k in CLUSTER_WIDE else namespace)) for k in kinds
    ]
    try:
        groups = await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    objects = [each for group in (nodes, pods, *groups) for each in group]
    return Inventory(objects, lacking, True, namespace, await _can_grow(cluster))


async def read_capabilities(cluster: Cluster) -> Capabilities:
    """As Helm gives them to a chart. Everyone may read them."""
    apis = []
    for path in "/api", "/apis":
        answer = await cluster.get(path, headers={"Accept": _DISCOVERY})
        for group in answer.get("items") or ():
            for version in group.get("versions") or ():
                name = "/".join(filter(None, [group["metadata"].get("name"), version["version"]]))
                kinds = (at(e, ("responseKind", "kind")) for e in version.get("resources") or ())
                apis += [name, *(f"{name}/{kind}" for kind in kinds if kind)]
        # A server that does not aggregate them tells no kinds.
        for group in answer.get("groups") or ():
            apis += (each["groupVersion"] for each in group.get("versions") or ())
    return Capabilities((await cluster.get("/version")).get("gitVersion", ""), apis)


async def _can_grow(cluster: Cluster) -> bool | None:
    """By Cluster Autoscaler's status, which is YAML from 1.30 on, and text before."""
    try:
        found = await cluster.get(resource_path("configmaps", "kube-system", _AUTOSCALER_STATUS))
    except ApiError:
        return None
    status = str(at(found, ("data", "status")))
    sizes, most = (
        re.findall(rf"{key}[=:] ?(\d+)", status) for key in ("cloudProviderTarget", "maxSize")
    )
    return not sizes or any(int(a) < int(b) for a, b in zip(sizes, most, strict=False))


async def is_served(cluster: Cluster, resource: str) -> bool:
    """RBAC refuses a list before the server looks whether the kind exists. Discovery is open."""
    version, _, plural = resource.rpartition("/")
    try:
        served = await cluster.get(f"/apis/{version}")
    except ApiError as error:
        return error.status != 404
    return any(each.get("name") == plural for each in served.get("resources", ()))
