"""The commands and requests whose output is recorded, by the name of its file in outputs/."""

from pathlib import Path
from typing import NamedTuple

OUTPUTS = Path(__file__).with_name("outputs")


class Case(NamedTuple):
    """A command line, or a URL to get. `{name}` stands for one of the servers in inputs.py."""

    line: str
    status: int = 0  # the exit status, or an HTTP status other than 200


_SHOP = "-f shop/plain -f shop/checkout/production"
_SEARCH = "-f shop/search/chart --values shop/search/values.yaml --release search -n backoffice"
_PLAN = "plan --prometheus {repository} --since 3h"
_GATE = "audit --prometheus {repository} --since 3h"
_EVERY_FIELD = "{every_field}/api/v1/pods"

CASES = {
    "routes/pods.json": Case(_EVERY_FIELD),
    "routes/pods-summary.json": Case(_EVERY_FIELD + "?view=summary&selector=app%3Dweb"),
    "routes/pod-with-sidecar.json": Case(_EVERY_FIELD + "/shop/web-5d8f-abcde?words=true"),
    "routes/pod-with-own-limit.json": Case(_EVERY_FIELD + "/shop/shared?words=true"),
    "routes/pod-bursty.json": Case("{real_kernel}/api/v1/pods/shop/bursty?words=true"),
    "routes/pod-saturated.json": Case("{real_kernel}/api/v1/pods/shop/saturated?words=true"),
    "routes/pod-unknown.json": Case(_EVERY_FIELD + "/shop/nobody", 404),
    "routes/bad-query.json": Case(_EVERY_FIELD + "?selector=%3D%3D", 400),
    "top/daemon.json": Case("top --url {real_kernel} -o json"),
    "top/cluster-by-workload.json": Case(
        "top --kubeconfig {one_node} -n shop --by workload -o json"
    ),
    "explain/recording-worst.json": Case(
        "explain --recording recordings/format-1/v1-real-kernel.jsonl.gz -o json"
    ),
    "explain/recording-own-limit.json": Case(
        "explain --recording recordings/format-1/v2-every-field.jsonl shop/shared -o json"
    ),
    "explain/recording-neighbors.json": Case(
        "explain --recording recordings/neighbors/two-hogs.jsonl.gz victim -o json"
    ),
    "explain/recording-jvm.json": Case(
        "explain --recording recordings/workloads/jvm.jsonl.gz jvm -o json"
    ),
    "explain/daemon.json": Case("explain --url {real_kernel} shop/bursty -o json"),
    "explain/cluster.json": Case("explain --kubeconfig {one_node} deploy/web -n shop -o json"),
    "explain/history-old-pod.json": Case("explain --prometheus {week} shop/web-old-a -o json"),
    "explain/history-at.json": Case(
        "explain --prometheus {week} deploy/db -n shop --since 7h --at 2025-01-15T06:30Z -o json"
    ),
    "explain/history-fixed.json": Case(
        "explain --prometheus {week} shop/fixed-a --since 4d -o json"
    ),
    "explain/history-next-step.json": Case(
        "explain --prometheus {repository} store/loop-a --since 3h -o json"
    ),
    "explain/history-in-cluster.json": Case(
        "explain --prometheus {repository} --kubeconfig {store} deploy/queue -n store "
        "--since 3h --cluster test -o json"
    ),
    "report/week.json": Case("report --prometheus {week} -o json"),
    "report/fleet.json": Case(
        "report --prometheus {fleet} --since 12h -o json "
        "-n shop -n cron -n twins -n outage -n down -n murky"
    ),
    "report/fixed.json": Case("report --prometheus {changes} --since 50m -o json"),
    "report/cadvisor.json": Case("report --prometheus {cadvisor} --since 55m -o json"),
    "plan/week.json": Case("plan --prometheus {week} -o json"),
    "plan/week-downsize.json": Case("plan --prometheus {week} -n roomy --downsize -o json"),
    "plan/hours.json": Case("plan --prometheus {hours} --since 6h -o json"),
    "plan/hours-remove.json": Case(
        "plan --prometheus {hours} --since 6h -n risky -n bare -n fat --limits remove -o json"
    ),
    "plan/require.json": Case(f"{_PLAN} -n store --limits require -o json"),
    "plan/cluster.json": Case(f"{_PLAN} -n store -n fenced --kubeconfig {{store}} -o json"),
    "plan/patches.yaml": Case(f"{_PLAN} -n store -f store -o kustomize"),
    "audit/checks.json": Case("audit -f workloads.yaml -f faulty -o json", 3),
    "audit/checks.sarif": Case("audit -f workloads.yaml -f faulty -o sarif", 3),
    "audit/shop.json": Case("audit -f shop -o json"),
    "audit/cluster.json": Case("audit --kubeconfig {store} -o json", 3),
    "audit/gate.json": Case(f"{_GATE} -f store {_SHOP} -o json", 3),
    "audit/gate.sarif": Case(f"{_GATE} {_SHOP} -o sarif", 3),
}

_WITH_FILES = {
    "store": "-n store -n fenced -f store",
    "store-remove": "-n store -n fenced -f store --limits remove",
    "store-require-downsize": "-n store -f store --limits require --downsize",
    "shop": f"-n shop -n backoffice {_SHOP}",
    "helm": _SEARCH,
}
CASES |= {
    f"plan/files-{name}.{form}": Case(f"{_PLAN} {options} -o {form}")
    for name, options in _WITH_FILES.items()
    for form in ("json", "diff")
}
