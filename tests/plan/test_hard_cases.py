"""Cases in which a plausible number is wrong or unsafe, and the plan on a real API server."""

import copy
import os
import shlex

import pytest
import yaml

from tests.audit.setups import keda
from tests.audit.test_custom_kinds import definition
from tests.plan.hours import hard_hours
from tests.plan.test_week import HPA, row_of, values, workload
from tests.support import manifests as make
from tests.support.programs import eventually, need

HISTORY = hard_hours
FAT = workload("fat", "2", "4", ("1Gi", "2Gi"))
WEB = workload("web", "100m", "200m")


@pytest.fixture
def plan(ask):
    return lambda namespace, *more, **own: ask("plan", "-n", namespace, "--since=6h", *more, **own)


def hpa(name, version="v2", **spec):
    made = copy.deepcopy(HPA) | {"apiVersion": f"autoscaling/{version}"}
    made["metadata"]["name"] = made["spec"]["scaleTargetRef"]["name"] = name
    made["spec"] = {key: value for key, value in (made["spec"] | spec).items() if value}
    return made


def warnings(rows, name):
    return " ".join(w for row in rows if row["workload"] == name for w in row["warnings"])


def test_an_odd_minute_a_step_once_taken_and_a_rollout_do_not_count(plan):
    rows = plan("needs")["changes"]

    assert values(rows) == {"odd": (0.15, 0.3), "rolled": (0.15, 0.6)}
    assert row_of(rows, "rolled")["evidence"]["most_replicas"] == 1
    assert "its autoscaler is unknown" in warnings(rows, "rolled")


def test_throttling_without_a_change_is_no_all_clear(plan):
    assert "no longer runs: Job gone/gone" in str(plan("gone")["not_checked"])
    assert "It was throttled" in row_of(plan("bare")["unchanged"], "bare")["reason"]
    assert "the memory of Deployment fat/fat" in str(plan("fat", "--downsize")["not_checked"])


def test_a_limit_that_hides_the_demand_is_not_removed(plan):
    found = plan("bare", "--limits=remove", "--since=1h")

    assert found["changes"] == []
    assert "hides its demand" in row_of(found["unchanged"], "bare")["reason"]


def test_a_pair_of_prometheus_servers_does_not_double_a_nodes_load(plan):
    [row] = plan("pair", "--limits=remove")["changes"]

    assert row["limit_cores"] is None


def test_a_pods_own_limit_is_raised_once(plan):
    [row] = plan("shared")["changes"]

    assert (row["workload"], row["container"], row["limit_cores"]) == ("shared", None, 0.6)


def test_a_muted_loop_and_the_sidecar_of_pinned_cpus_keep_their_limits(plan, files):
    pinned = workload("pinned", "2", "2", ("1Gi", "1Gi"))
    small = {"limits": {"cpu": "100m", "memory": "64Mi"}}
    containers = pinned["spec"]["template"]["spec"]["containers"]
    containers.append(make.container(name="side", resources=small))

    found = plan("risky", "--limits=remove", *files(pinned, workload("muted", "100m", "200m")))

    assert values(found["changes"]) == {"pinned": (2.7, 2.7)}
    assert "loses the CPUs that it has to itself" in warnings(found["changes"], "pinned")
    assert "whole cores" in row_of(found["unchanged"], "pinned")["reason"]
    assert "may take a whole node" in row_of(found["unchanged"], "muted")["reason"]


def test_a_lower_limit_leaves_the_hpas_target_within_reach(plan, files):
    [row] = plan("fat", "--downsize", "--limits=tighten", *files(FAT, hpa("fat")))["changes"]

    [target] = row["autoscaler_targets"]
    assert target["percent"] / 100 * row["request_cores"] == pytest.approx(1.2)
    assert row["limit_cores"] == 1.5
    assert "use more than they request" in warnings([row], "fat")
    assert "may lack its daily peak" in warnings([row], "fat")


def test_a_memory_limit_is_never_lowered_and_so_a_guaranteed_pods_memory_stays(plan, files):
    def memory(row):
        return row["memory_request_bytes"] >> 20, row["memory_limit_bytes"] >> 20

    [burstable] = plan("fat", "--downsize", *files(FAT))["changes"]
    guaranteed = files(workload("fat", "4", "4", ("2Gi", "2Gi")))
    [row] = plan("reserved", "--downsize", *guaranteed)["changes"]

    assert memory(burstable) == (128, 2048)
    assert (memory(row), row["limit_cores"], row["qos"]) == ((2048, 2048), 0.5, "Guaranteed")
    assert "Its memory stays" in warnings([row], "fat")


def test_downsizing_under_a_limit_ranges_ratio_ends(plan, files):
    ratio = make.limit_range(maxLimitRequestRatio={"cpu": 2})
    given = "--downsize", "--limits=tighten", "--write", *files(FAT, ratio)

    assert values(plan("fat", *given)["changes"]) == {"fat": (0.25, 0.5)}
    again = plan("fat", *given)
    assert again["changes"] == again["blocked"] == []


@pytest.mark.parametrize("form", ["v1", "v2", "overlay"])
def test_an_hpa_with_the_default_target_gets_one(form, plan, files, tmp_path, cluster):
    given = files(WEB, hpa("web", "v1" if form == "v1" else "v2", metrics=None))
    if form == "overlay":
        for name in ("base", "prod"):
            (tmp_path / name).mkdir()
        (tmp_path / "shop.yaml").rename(tmp_path / "base/shop.yaml")
        (tmp_path / "base/kustomization.yaml").write_text("resources: [shop.yaml]\n")
        (tmp_path / "prod/kustomization.yaml").write_text("resources: [../base]\n")
        given = "-f", "prod"
    path = f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}"

    row = row_of(plan("plan-live", *given, "--write", env={"PATH": path})["changes"], "web")

    assert row["not_in_files_because"] is None
    source = "-k" if form == "overlay" else "-f", tmp_path / given[1]
    stored = cluster.kubectl("create", "--dry-run=server", "-oyaml", *source)
    assert f"Utilization{'Percentage' * (form == 'v1')}: 53\n" in stored


def test_a_chart_whose_hpa_has_no_target_is_left_whole(plan, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (tmp_path / "chart/values.yaml").write_text("request: 100m\nlimit: 200m\n")
    text = yaml.safe_dump_all([WEB, hpa("web", metrics=None)]).replace(" null", "")
    text = text.replace("100m", "{{ .Values.request }}").replace("200m", "{{ .Values.limit }}")
    (tmp_path / "chart/templates/web.yaml").write_text(text)
    path = f"{os.path.dirname(need('helm'))}:{os.environ['PATH']}"

    found = plan("plan-live", "-fchart", "--write", env={"PATH": path})

    assert found["files"] == []
    assert "spec.metrics" in row_of(found["changes"], "web")["not_in_files_because"]


@pytest.mark.parametrize("fault", ["${MAX}", "5\n<<<<<<< HEAD"])
def test_no_request_changes_while_an_autoscalers_file_cannot_be_read(fault, plan, files, tmp_path):
    text = yaml.safe_dump(hpa("web")).replace("maxReplicas: 5", f"maxReplicas: {fault}")
    (tmp_path / "hpa.yaml").write_text(text)
    queue = workload("queue", "200m", "200m", ("1Gi", "1Gi"))

    found = plan("unread", *files(WEB, queue), "-fhpa.yaml", "--write")
    lowered = plan("fat", "--downsize", *files(FAT), "-fhpa.yaml")

    assert values(found["changes"])["web"] == (0.1, 0.6)
    assert "hpa.yaml" in warnings(found["changes"], "web")
    assert values(found["blocked"]) == {"queue": (0.6, 0.6)}  # its request would have to follow
    assert lowered["changes"] == []


def test_the_gate_and_the_plan_agree_on_a_limit_that_has_not_rolled_out(plan, ask, files):
    def gate(given, status):
        found = ask("audit", "-nfat", "--since=6h", *given, status=status)["findings"]
        return [each["message"] for each in found if each["id"] == "limit-below-demand"]

    assert gate(files(FAT), 0) == []
    lowered = files(workload("fat", "100m", "200m"))

    found = plan("fat", *lowered, "--write")

    assert "needs a CPU limit of 400m" in gate(lowered, 3)[0]
    assert (values(found["blocked"]), found["files"]) == ({"fat": (0.1, 0.4)}, [])


def test_a_command_says_which_cluster_it_is_for(plan):
    rows = plan("two")["changes"]

    assert {row["cluster"]: row["limit_cores"] for row in rows} == {"eu": 0.5, "us": 0.7}
    assert all(f"for cluster {row['cluster']}" in warnings([row], "api") for row in rows)
    assert "--cluster" in plan("two", output="kustomize", status=1).stderr


def test_a_cluster_with_the_same_workloads_is_not_taken_for_this_one(plan, cluster):
    cluster.namespace("two")
    objects = workload("api", "100m", "900m"), make.running("api-1-y", "elsewhere", "api")
    cluster.kubectl("-ntwo", "create", "-f-", stdin=make.as_list(*objects))

    found = plan("two", "--cluster=eu", env={"KUBECONFIG": str(cluster.kubeconfig)})

    assert values(found["changes"]) == {"api": (0.15, 0.5)}
    assert "none of the kubeconfig's pods" in str(found["not_checked"])


def test_the_printed_commands_work_and_leave_nothing_to_plan(plan, cluster, stack):
    def own(name, kind="Deployment", **more):
        # The nodes of other tests are none of its business.
        made = workload(name, "100m", "200m", schedulerName="none", **more) | {"kind": kind}
        del made["spec"]["strategy"]
        return made

    def kubectl(*words, objects=()):
        return cluster.kubectl("-nplan-live", *words, stdin=make.as_list(*objects))

    crd = make.as_list(definition("ScaledObject"))
    cluster.kubectl("create", "-f-", stdin=crd)
    stack.callback(cluster.kubectl, "delete", "-f-", stdin=crd)
    eventually(lambda: cluster._send("GET", "/apis/keda.sh/v1alpha1/scaledobjects")[0] == 200)
    cluster.namespace("plan-live")
    db = own("db", "StatefulSet")
    pod = db["spec"]["template"]["spec"]
    pod["initContainers"] = [pod["containers"][0] | {"restartPolicy": "Always"}]
    pod["containers"] = [make.container(name="main")]
    template = own("job", restartPolicy="Never")["spec"]["template"]
    job = own("job", "CronJob") | {"apiVersion": "batch/v1"}
    job["spec"] = {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}}
    trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}
    web = own("web", annotations={"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:x/web"})
    scalers = (
        hpa("web", "v1", metrics=None),
        keda(scaleTargetRef={"name": "queue"}, triggers=[trigger]),
    )
    kubectl("create", "-f-", objects=[web, own("queue"), db, job, *scalers])
    given = "--kubeconfig", cluster.kubeconfig

    rows = plan("plan-live", *given)["changes"]

    assert values(rows) == dict.fromkeys(["web", "queue", "db", "job"], (0.15, 0.6))
    assert "Argo CD application shop manages it" in warnings(rows, "web")
    for line in (line for row in rows for line in row["commands"]):
        cluster.kubectl(*shlex.split(line)[1:])
    stored = kubectl("get", "hpa,scaledobjects", "-oyaml")
    assert "averageUtilization: 53\n" in stored
    assert 'value: "40"\n' in stored
    again = plan("plan-live", *given)
    assert again["changes"] == again["blocked"] == []

    kubectl("replace", "-f-", objects=[own("queue")])
    kubectl("create", "-f-", objects=[make.quota("tight", hard={"limits.cpu": "3"})])
    assert "tight" in warnings(plan("plan-live", *given)["blocked"], "queue")
