"""`explain` on the week's history: pods that are gone, and the numbers of `plan`."""

from datetime import UTC, datetime, timedelta

from tests.plan.week import shop_week


def history():
    """With a pod that got no advice, and whose container ended before the pod did."""
    made = shop_week()
    pod = {"namespace": "brief", "pod": "once", "instance": "node-1"}
    ran, existed = made.ago(0.2, 0.11), made.ago(0.2, 0.1)
    for metric, labels, value, moments in [
        ("pod_info", {}, 1, existed),
        ("pod_cpu_significant_throttle_ratio", {}, 0.5, existed),
        ("pod_cpu_throttle_cause", {"cause": "startup"}, 1, existed),
        ("pod_cpu_worst_quota_cores", {"level": "container", "name": "app"}, 0.1, existed),
        ("container_cpu_limit_cores", {"container": "app"}, 0.1, ran),
    ]:
        made.add(f"throttlewatch_{metric}", pod | labels, value, list(moments))
    return made


HISTORY = history


def rise(told):
    [found] = (each for each in told["ways_out"] if each["action"] == "raise_limit")
    return found


def test_explain_gives_the_numbers_and_commands_of_plan(ask):
    planned = {row["workload"]: row for row in ask("plan", "-nshop")["changes"]}
    # A replica of the old version, whose own need was 1500m; a workload; and a next step.
    for workload, words in {
        "web": ["shop/web-old-a"],
        "db": ["deployment.apps/db", "-nshop"],
        "backup": ["cronjob", "backup", "-nshop"],
        "loop": ["shop/loop-a"],
    }.items():
        told = ask("explain", *words)

        assert (told["pod_from"], told["ways_out_from"]) == ("prometheus", "history")
        for key in ("request_cores", "limit_cores", "limit_is_next_step"):
            assert rise(told)[key] == planned[workload][key]
        assert [rise(told)["workload_command"]] == planned[workload]["commands"]


def test_at_gives_the_replicas_of_that_time_with_the_worst_first(ask, server):
    [(_, now)] = server.query("vector(time())")
    peak = datetime.fromtimestamp(now, UTC) - timedelta(hours=5.5)

    told = ask("explain", "shop/web-new-a", "--since=7h", f"--at={peak.isoformat()}")
    calm = ask("explain", "deploy/web", "-nshop", "--since=1h", "--at=30m")

    assert told["pod"]["containers"][0]["advice"]["limit_cores"] == 0.33
    assert {each["pod"] for each in told["replicas"]} == {"web-new-a", "web-new-b"}
    assert rise(told)["limit_cores"] == 0.6
    assert (calm["pod"]["status"], calm["ways_out"]) == ("within_threshold", [])


def test_a_workload_that_was_fixed_since_gets_no_patch(ask):
    text = " ".join(ask("explain", "shop/fixed-a", "--since=4d", output="text").stdout.split())

    assert "when it was last throttled" in text
    assert "The 200m CPU limit of container app was hit in 40.0%" in text
    assert "already has values that are enough" in text
    assert "kubectl" not in text


def test_too_little_history_is_said_and_so_is_none(ask):
    told = ask("explain", "shop/young-a")
    unknown = ask("explain", "shop/nobody", output="text", status=1)

    assert (told["ways_out_from"], rise(told)["limit_cores"]) == ("replicas", 0.9)
    assert (rise(told)["advised"], rise(told)["workload_command"]) == (False, None)
    assert "too short" in told["notices"][-1]
    assert "Prometheus has nothing of it in the last" in unknown.stderr


def test_a_pod_without_advice_is_shown_while_its_container_ran(ask):
    text = " ".join(ask("explain", "brief/once", output="text").stdout.split())

    assert "The 100m CPU limit of container app was hit in 50.0%" in text
