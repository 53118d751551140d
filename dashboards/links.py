"""The dashboards' addresses, and the links between them."""

from typing import NamedTuple

from grafana_foundation_sdk.builders.dashboard import DashboardLink


class Page(NamedTuple):
    """A dashboard's name and address."""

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
    "pod": (WORKLOAD, ("cluster", "namespace", "pod")),
    "workload": (WORKLOAD, ("cluster", "namespace", "workload")),
    "namespace": (WORKLOAD, ("cluster", "namespace")),
    "node": (NODE, ("cluster", "node")),
}
LINKED_LABELS = tuple(_DRILL_DOWN)


def to_page(page: Page) -> DashboardLink:
    url = f"{page.url}&${{cluster:queryparam}}"
    return DashboardLink(page.title).url(url).icon("dashboard").keep_time(True)


def from_cell(label: str) -> DashboardLink:
    return _drill_down(label, "__data.fields")


def from_line(label: str) -> DashboardLink:
    return _drill_down(label, "__field.labels")


def _drill_down(label: str, source: str) -> DashboardLink:
    """An absent label becomes an empty value, which matches the series that lack it."""
    page, labels = _DRILL_DOWN[label]
    values = "".join(f"&var-{name}=${{{source}.{name}:percentencode}}" for name in labels)
    return DashboardLink(f"Open this {label}").url(f"{page.url}{values}&${{__url_time_range}}")
