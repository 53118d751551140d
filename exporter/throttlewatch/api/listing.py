"""Which pods a listing wants, and how much of each: the query of /api/v1/pods, for both sides."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from throttlewatch.api.schema import Node, Pod
from throttlewatch.kube.model.selectors import Selector, parse_selector

_LONGEST_SELECTOR = 1024  # anyone may ask a daemon, and parsing is not linear
_SUMMARY_OF_POD = (
    *("namespace", "pod", "node", "cluster", "workload", "workload_kind", "status", "cause"),
    *("window_seconds", "measured_seconds", "threshold", "muted", "delay_seconds"),
    *("throttle_ratio", "significant_throttle_ratio", "throttle_history", "worst_container"),
)
_SUMMARY_OF_CGROUP = (
    *("name", "usage_cores", "request_cores", "limit_cores", "required_limit_cores"),
    *("cause", "advice"),
)


class Wanted(NamedTuple):
    """The pods to list. A selector too long for the query is applied by the command."""

    namespace: str | None = None
    selector: Selector = Selector()
    node: str | None = None  # decides which daemon is asked, so it is no part of the query
    summary: bool = False  # only the fields that `top` shows

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        """Raises ValueError with the fix."""
        selector, view = query.get("selector", ""), query.get("view") or "full"
        if len(selector) > _LONGEST_SELECTOR:
            raise ValueError(f"the selector has over {_LONGEST_SELECTOR} characters; shorten it")
        if view not in ("full", "summary"):
            raise ValueError(f"{view!r} is not a view; use full or summary")
        namespace = query.get("namespace") or None
        return cls(namespace, parse_selector(selector), summary=view == "summary")

    @property
    def query(self) -> dict[str, str]:
        query = {"namespace": self.namespace or ""}
        if len(self.selector.text) <= _LONGEST_SELECTOR:
            query |= {"selector": self.selector.text, "view": "summary" if self.summary else ""}
        return {name: value for name, value in query.items() if value}

    def among(self, node: Node) -> list[Pod]:
        chosen = (pod for pod in node.pods if self.namespace in (None, pod.namespace))
        return [pod for pod in chosen if self.selector.matches(pod.labels or {})]

    def answer(self, node: Node) -> dict[str, Any]:
        pods = self.among(node)
        return vars(node) | {"pods": [self._summary(p) for p in pods] if self.summary else pods}

    def _summary(self, pod: Pod) -> dict[str, Any]:
        fields = _fields(pod, _SUMMARY_OF_POD)
        if self.selector.text:
            fields["labels"] = pod.labels
        for each in pod.cgroups:
            if each is pod.bottleneck or each.advice or each.required_limit_cores:
                if each is pod.pod_cgroup:
                    fields["pod_cgroup"] = _fields(each, _SUMMARY_OF_CGROUP)
                else:
                    fields.setdefault("containers", []).append(_fields(each, _SUMMARY_OF_CGROUP))
        return fields


def _fields(document: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(document, name)) is not None}
