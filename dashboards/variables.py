"""Dashboard variables.

Grafana escapes regex characters only in variables that allow several values. So every variable
that holds names does, and is matched with `=~`.
"""

from grafana_foundation_sdk.builders.dashboard import (
    CustomVariable,
    DatasourceVariable,
    QueryVariable,
)
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    VariableHide,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from dashboards.promql import TARGET

Variable = CustomVariable | DatasourceVariable | QueryVariable

DATASOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
_ALL = VariableOption(text=["All"], value=["$__all"])
_BUILD = "throttlewatch_exporter_build_info"


def _query(name: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
    )


def label(name: str, series: str, everything: str | None = ".*") -> QueryVariable:
    """`everything` is what All stands for, so that it never expands to a list; None for no All."""
    variable = _query(name, f"label_values({series}, {name})").sort(VariableSort.ALPHABETICAL_ASC)
    if everything is None:
        return variable
    return variable.include_all(True).all_value(everything).current(_ALL)


def _from_result(name: str, label: str, expression: str) -> QueryVariable:
    variable = _query(name, f"query_result({expression})").regex(f'/{label}="([^"]+)"/')
    return variable.include_all(True).current(_ALL)


def result_label(name: str, expression: str) -> QueryVariable:
    """Like `label`, for values that no single selector finds."""
    variable = _from_result(name, name, f"group by ({name}) ({expression})")
    return variable.sort(VariableSort.ALPHABETICAL_ASC).all_value(".*")


def hidden_pods(name: str, expression: str) -> QueryVariable:
    """Stands for the pods that the expression returns."""
    return _from_result(name, "pod", expression).hide(VariableHide.HIDE_VARIABLE)


def _choice(name: str, description: str, default: str, values: str) -> CustomVariable:
    options = [VariableOption(value == default, value, value) for value in values.split(",")]
    return (
        CustomVariable(name)
        .label(name.capitalize())
        .description(description)
        .values(values)
        .options(options)
        .current(VariableOption(text=default, value=default))
    )


def target() -> list[Variable]:
    default_job = VariableOption(text=["throttlewatch"], value=["throttlewatch"])
    return [
        DatasourceVariable("datasource").label("Data source").type("prometheus"),
        # All is `.*`, which also matches a series without the label.
        label("cluster", _BUILD),
        label("job", f'{_BUILD}{{cluster=~"$cluster"}}', ".+").current(default_job),
        label("instance", f'{_BUILD}{{cluster=~"$cluster", job=~"$job"}}', ".+"),
    ]


def node(everything: str | None = ".*") -> QueryVariable:
    return label("node", f"{_BUILD}{{{TARGET}}}", everything)


def by_label() -> list[Variable]:
    """A label from labels.allow, and its values. All stands for a label that every series has."""
    info = f"throttlewatch_pod_info{{{TARGET}}}"
    names = (
        _query("label", f"label_names({info})")
        .description("The chart's labels.allow adds labels here, such as label_team.")
        .regex("/^(label_.+)$/")
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(False)
        .include_all(True)
        .all_value("job")
        .current(VariableOption(text="All", value="$__all"))
    )
    values = _query("value", f"label_values({info}, $label)").sort(VariableSort.ALPHABETICAL_ASC)
    return [names, values.include_all(True).all_value(".*").current(_ALL)]


def top() -> CustomVariable:
    return _choice("top", "How many lines or rows a panel shows.", "10", "5,10,20,50")


def threshold() -> CustomVariable:
    description = "Set this to the alert's threshold. It changes no alert."
    return _choice("threshold", description, "0.05", "0.01,0.05,0.1,0.25")
