"""Each check, with cases that raise it and near misses that raise nothing."""

import pytest

from tests.support import manifests as make
from tests.support.inventory import read_manifests
from tests.support.manifests import budget, container, deployment, node, running, service, spread
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.run import run_checks
from throttlewatch.kube.model.owners import WorkloadKey

PROBE = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
WAITS = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
ZONES = [node("a", "a"), node("b", "b"), node("c", "c")]
SPREAD = {"topologySpreadConstraints": [spread()]}
HIGH = make.priority_class("high", 1000)
TAINT = {"key": "gpu", "effect": "NoSchedule"}


def hook(*command, **more):
    return container(lifecycle={"preStop": {"exec": {"command": command}}}, **more)


def shell(script, name="/bin/sh"):
    return [deployment(app=container(command=[name, "-ec"], args=[script]))]


def with_spread(replicas=3, **changes):
    return deployment(replicas=replicas, topologySpreadConstraints=[spread(**changes)])


def fence(*names):
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": names}
    return make.quota(hard={"pods": 5}, scopeSelector={"matchExpressions": [scope]})


def bare(name, **spec):
    metadata = {"name": name, "labels": {"app": "web"}}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container()], **spec}}


def waiting(created="2020-01-01T00:00:00Z", **spec):
    pod = running("p", None, **spec) | {"status": {"phase": "Pending"}}
    pod["metadata"]["creationTimestamp"] = created
    return pod


# By check: the cases that raise it, then the near misses.
CASES = {
    "no-requests": (
        [[deployment(app=container(resources=None))]],
        [
            [deployment(app=container(resources={"requests": {"memory": "1Mi"}}))],
            [deployment(app=container(resources=None), resources={"requests": {"cpu": 1}})],
            [
                deployment(app=container(resources=None)),
                make.limit_range(defaultRequest={"cpu": 1}),
            ],
        ],
    ),
    "limit-without-request": (
        [
            [
                deployment(
                    app=container(resources={"limits": {"cpu": 2}, "requests": {"memory": "1Gi"}})
                )
            ]
        ],
        [
            [
                deployment(
                    app=container(
                        resources={"limits": {"cpu": 2, "a.io/gpu": 1}, "requests": {"cpu": 2}}
                    )
                )
            ]
        ],
    ),
    "request-fits-no-node": (
        [
            [deployment(app=container("2001m")), *ZONES],
            [deployment(replicas=4, app=container("1001m")), *ZONES],
            [deployment(), node("a", taints=[TAINT])],
            [deployment() | {"kind": "DaemonSet"}, node("a"), node("b", cpu="50m")],
            [
                deployment(replicas=1, app=container("1")),
                node("a"),
                running("o", "a", "other", cpu="1500m"),
            ],
        ],
        [
            [deployment(app=container("2")), *ZONES],
            [deployment(replicas=3, app=container("1001m"), strategy={"type": "Recreate"}), *ZONES],
            [deployment(replicas=4, app=container("1")), *ZONES[:2]],  # 25% of 4 is 1 unavailable
            [
                deployment(tolerations=[{"key": "gpu", "operator": "Exists"}]),
                node("a", taints=[TAINT]),
            ],
        ],
    ),
    "no-readiness-probe": (
        [
            [deployment(app=container(**WAITS)), service()],
            [
                deployment(
                    containers=[
                        container(ports=[{"containerPort": 8080}]),
                        container(name="b", **PROBE),
                    ]
                ),
                service(),
            ],
        ],
        [
            [deployment(), deployment("other", app=container(**PROBE, **WAITS)), service("other")],
            [deployment(app=container(**PROBE, **WAITS)), service()],
        ],
    ),
    "no-prestop": (
        [[deployment(app=container(**PROBE)), service()]],
        [
            [deployment(app=container(**PROBE)), service(clusterIP="None")],
            [deployment(), service(publishNotReadyAddresses=True)],
        ],
    ),
    "prestop-exceeds-grace": (
        [
            [deployment(app=hook("sh", "-c", "sleep 20; sleep 10s"))],
            [deployment(app=container(**WAITS), terminationGracePeriodSeconds=5)],
        ],
        [
            [deployment(app=hook("sh", "-c", "nginx -s quit; sleep 29"))],
            [deployment(app=hook("sh", "-c", "if busy; then sleep 20; else sleep 10; fi"))],
            [
                deployment(
                    app=hook("sh", "-c", "drain && sleep 1m"), terminationGracePeriodSeconds=61
                )
            ],
        ],
    ),
    "prestop-needs-shell": (
        [[deployment(app=hook("/bin/sleep", "5"))], [deployment(app=hook("sh", "-c", "sleep 5"))]],
        [
            [deployment(app=container(**WAITS))],
            [deployment(app=hook("/app", "drain"))],
            [deployment(app=hook("sleep", "5", command=["sh", "-c", "exec app"]))],
        ],
    ),
    "shell-swallows-sigterm": (
        [
            shell("app"),
            shell("migrate && app", "bash"),
            shell("exec 2>&1; app # exec app"),
            shell("kubectl exec x"),
            shell("exec app | tee log"),
            shell("trap cleanup EXIT\nsleep 15\napp"),
            [deployment(app=container(command=["/usr/bin/env", "A=1", "sh", "-c", "app"]))],
        ],
        [
            shell("migrate &&\n exec app"),
            shell("trap 'kill $!' TERM; app & wait"),
            shell("app", "bash"),
            shell("app", "tini"),
            shell("nginx -g 'daemon off;' \\\n -q", "bash"),
        ],
    ),
    "pdb-blocks-eviction": (
        [
            [deployment(replicas=3), budget(minAvailable="67%")],
            [deployment(), budget(maxUnavailable=0)],
            [deployment(replicas=1), budget(minAvailable=1), bare("test", restartPolicy="Never")],
            [bare("web"), budget(maxUnavailable=1)],
            [
                deployment(),
                budget(minAvailable=1, selector={"matchLabels": {"pod-template-hash": "1"}}),
                running("p", "a"),
            ],
            [deployment(), budget(minAvailable=1), running("q", "a"), waiting(nodeName="a")],
            [deployment(), budget(maxUnavailable=1), budget("all", selector={}, maxUnavailable=1)],
            [
                deployment(),
                budget(maxUnavailable=1),
                running("p", "a"),
                running("q", "a", ready=False),
            ],
        ],
        [
            [deployment(replicas=3), budget(minAvailable="66%")],
            [deployment(), budget(maxUnavailable="1%")],
            [deployment(replicas=0), budget(minAvailable=1)],
            [
                deployment(),
                budget(maxUnavailable=1, unhealthyPodEvictionPolicy="AlwaysAllow"),
                running("q", "a", ready=False),
            ],
        ],
    ),
    "topology-label-missing": (
        [[with_spread(), node("a")], [with_spread(), *ZONES, node("d")]],
        [
            [with_spread(whenUnsatisfiable="ScheduleAnyway"), node("a")],
            [with_spread(), *ZONES, node("d", taints=[TAINT])],
        ],
    ),
    "drain-deadlock": (
        [
            [with_spread(), budget(maxUnavailable=1), *ZONES],
            [with_spread(nodeTaintsPolicy="Honor", minDomains=3), budget(maxUnavailable=1), *ZONES],
        ],
        [
            [with_spread(nodeTaintsPolicy="Honor"), budget(maxUnavailable=1), *ZONES],
            [with_spread(2), budget(maxUnavailable=1), *ZONES],
            [with_spread(maxSkew=2), budget(maxUnavailable=1), *ZONES],
            [with_spread(), budget(maxUnavailable=2), *ZONES],
            [with_spread(), budget(maxUnavailable=1), *ZONES, *(node(f"{z}2", z) for z in "abc")],
        ],
    ),
    "spread-counts-old-pods": (
        [[with_spread(by_revision=False)]],
        [[with_spread()], [with_spread(1, by_revision=False)]],
    ),
    "spread-skewed": (
        [[with_spread(2), *ZONES, running("p", "a"), running("q", "a")]],
        [
            [with_spread(2, maxSkew=2), *ZONES, running("p", "a"), running("q", "a")],
            [with_spread(2), *ZONES, running("p", "a"), running("q", "a", revision="2")],
            [
                with_spread(2, nodeTaintsPolicy="Honor"),
                node("a", "a"),
                node("b", "b", unschedulable=True),
                running("p", "a"),
                running("q", "a"),
            ],
        ],
    ),
    "priority-class-missing": (
        [[deployment(priorityClassName="hihg"), HIGH]],
        [[deployment(priorityClassName="high"), HIGH, fence("high")]],
    ),
    "priority-unfenced": (
        [[deployment(priorityClassName="high"), HIGH, fence("other")]],
        [
            [deployment(priorityClassName="high"), HIGH | {"preemptionPolicy": "Never"}],
            [deployment(priorityClassName="high"), HIGH | {"globalDefault": True}],
            [deployment(), HIGH],
        ],
    ),
    "pod-pending": (
        [[deployment(), waiting()], [deployment(), waiting(schedulingGates=[{"name": "g"}])]],
        [[deployment(), waiting("2999-01-01T00:00:00Z")], [deployment(), waiting(nodeName="a")]],
    ),
}


def audit(tmp_path, objects, **options):
    (tmp_path / "all.json").write_text(make.as_list(*objects))
    return run_checks(read_manifests([str(tmp_path)], "shop"), **options)


def cases(kind):
    return [
        pytest.param(c, each, id=f"{c}-{n}") for c in CASES for n, each in enumerate(CASES[c][kind])
    ]


def test_every_check_has_both_kinds_of_case():
    tested_elsewhere = ("admission-refused", "surge-blocked", "limit-below-demand")

    assert [check for check in CASES if all(CASES[check])] == [
        check.id for check in CHECKS if check.id not in tested_elsewhere
    ]


@pytest.mark.parametrize(("check", "objects"), cases(0))
def test_raised(tmp_path, check, objects):
    assert (check, "web") in [(each.id, each.name) for each in audit(tmp_path, objects).findings]


@pytest.mark.parametrize(("check", "objects"), cases(1))
def test_a_near_miss_is_checked_and_raises_nothing(tmp_path, check, objects):
    result = audit(tmp_path, objects)

    assert result.findings == []
    assert [r for each, r in result.not_checked if each == check and "in part" not in r] == []


@pytest.mark.parametrize(("revisions", "skewed"), [("11", True), ("12", False)])
def test_a_stateful_set_is_not_called_skewed_during_its_rollout(tmp_path, revisions, skewed):
    pods = [running(f"web-{number}", "a") for number in range(2)]
    for pod, revision in zip(pods, revisions, strict=True):
        pod["metadata"]["labels"] = {"app": "web", "controller-revision-hash": revision}
        pod["metadata"]["ownerReferences"][0] |= {"kind": "StatefulSet", "name": "web"}

    result = audit(tmp_path, [with_spread(2) | {"kind": "StatefulSet"}, *ZONES, *pods])

    assert ("spread-skewed" in [each.id for each in result.findings]) == skewed


def test_the_advised_request_has_to_fit_too(tmp_path):
    def messages(millicores):
        advised = {WorkloadKey("", "shop", "Deployment", "web"): {"app": millicores}}
        result = audit(tmp_path, [deployment(replicas=3), *ZONES], advised=advised)
        return [finding.message for finding in result.findings]

    assert messages(1000) == []
    assert messages(1950)[0].startswith("With the advised request: A rollout stalls")


@pytest.mark.parametrize(
    "objects",
    [
        [deployment(containers=[container(name="log"), container()]), service()],
        [running("p", "a"), service()],
        [deployment(replicas=1, app=container("1500m")), node("a")],
        [deployment(app=container("100")), node("a")],
    ],
    ids=["which-container", "no-template", "downtime", "deep-cut"],
)
def test_a_doubtful_fix_has_no_command(tmp_path, objects):
    findings = audit(tmp_path, objects).findings

    assert findings
    assert [each.fix for each in findings if "kubectl" in each.fix] == []


def test_an_object_that_another_replaces_is_not_passed(tmp_path):
    result = audit(tmp_path, [deployment(replicas=1), deployment(), service("x"), service("x")])

    assert [reason[:14] for check, reason in result.not_checked if check == "all"] == [
        "Deployment web"
    ]


def test_a_cron_jobs_pod_that_is_never_created(tmp_path):
    job = {"spec": {"template": {"spec": {"containers": [container()]}}}}
    owners = [{"kind": "CronJob", "name": "web", "controller": True}]
    event = {
        "reason": "FailedCreate",
        "message": "denied",
        "involvedObject": {"kind": "Job", "name": "j"},
    }
    objects = [
        {"kind": "CronJob", "metadata": {"name": "web"}, "spec": {"jobTemplate": job}},
        {"kind": "Job", "metadata": {"name": "j", "ownerReferences": owners}, **job},
        {"kind": "Event", "metadata": {"name": "e"}, **event},
        running("p", "a", "other"),
    ]

    [finding] = audit(tmp_path, objects).findings

    assert (finding.kind, finding.message) == ("CronJob", "A pod was never created: denied.")
