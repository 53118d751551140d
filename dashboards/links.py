"""The dashboards' addresses, and the links between them."""

from typing import NamedTuple

from grafana_foundation_sdk.builders.dashboard import DashboardLink


class Page(NamedTuple):
    name: str
    title: str

    @property
    def uid(self) -> str:
        return f"throttlewatch-{self.name}"

    @property
    def url(self) -> str:
        return f"/d/{self.uid}?${{datasource:queryparam}}&${{job:queryparam}}"


CLUSTER = Page("cluster", "Cluster")
WORKLOAD = Page("workload", "Workload and pod")
NODE = Page("node", "Node")
HEALTH = Page("health", "Exporter health")
RESOURCES = Page("resources", "Requests and limits")
PAGES = (CLUSTER, WORKLOAD, NODE, RESOURCES, HEALTH)

# For each label: the page that shows it, and the labels that it takes to find it there.
_DRILL_DOWN = {
    "pod": (WORKLOAD, ("namespace", "pod")),
    "workload": (WORKLOAD, ("namespace", "workload")),
    "namespace": (WORKLOAD, ("namespace",)),
    "node": (NODE, ("node",)),
}
LINKED_LABELS = tuple(_DRILL_DOWN)


def to_page(page: Page) -> DashboardLink:
    return DashboardLink(page.title).url(page.url).icon("dashboard").keep_time(True)


def from_cell(label: str) -> DashboardLink:
    return _drill_down(label, "__data.fields")


def from_line(label: str) -> DashboardLink:
    return _drill_down(label, "__field.labels")


def _drill_down(label: str, source: str) -> DashboardLink:
    page, labels = _DRILL_DOWN[label]
    values = "".join(f"&var-{name}=${{{source}.{name}:percentencode}}" for name in labels)
    return DashboardLink(f"Open this {label}").url(f"{page.url}{values}&${{__url_time_range}}")
