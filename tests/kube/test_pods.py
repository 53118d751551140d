import json

import pytest

from tests.support.pods import id_of, raw_pod, resources, uid_of, write_pods
from throttlewatch.errors import UserError
from throttlewatch.kube.loglinks import parse_link
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.model.quantities import parse_amounts
from throttlewatch.kube.podfile import PodFile


@pytest.mark.parametrize(
    ("kind", "owner", "labels", "workload"),
    [
        ("ReplicaSet", "web-5d4f", {"pod-template-hash": "5d4f"}, ("Deployment", "web")),
        ("ReplicaSet", "web-5d4f", {"rollouts-pod-template-hash": "5d4f"}, ("Rollout", "web")),
        ("ReplicaSet", "web-5d4f", {}, ("ReplicaSet", "web-5d4f")),
        ("StatefulSet", "db", {}, ("StatefulSet", "db")),
        ("Job", "backup-29969280", {}, ("CronJob", "backup")),
        ("Job", "migrate-20261225", {}, ("Job", "migrate-20261225")),
    ],
)
def test_the_owning_workload(kind, owner, labels, workload):
    owners = [{"kind": "Other", "name": "x"}, {"kind": kind, "name": owner, "controller": True}]
    created = "2026-12-25T00:00:02Z"
    pod = raw_pod("p", ownerReferences=owners, labels=labels, creationTimestamp=created)

    assert parse_pod(pod).workload == workload


def test_a_static_pod_is_found_by_its_hash():
    pod = parse_pod(raw_pod("etcd-node-1", annotations={"kubernetes.io/config.mirror": "ab" * 16}))

    assert (pod.cgroup_uid, pod.uid) == ("ab" * 16, uid_of("etcd-node-1"))
    assert pod.workload == ("StaticPod", "etcd")


def test_every_kind_of_container():
    spec = {
        "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}],
        "ephemeralContainers": [{"name": "debug"}],
    }
    status = {
        "initContainerStatuses": [{"name": "proxy", "containerID": "docker://1"}],
        "ephemeralContainerStatuses": [{"name": "debug", "containerID": "cri-o://2"}],
    }

    pod = parse_pod(raw_pod("web", spec=spec, status=status))

    assert [(c.name, c.role, c.id) for c in pod.containers] == [
        ("setup", "init", None),
        ("proxy", "sidecar", "1"),
        ("app", "app", id_of("web")),
        ("debug", "ephemeral", "2"),
    ]


def test_env_args_and_foreign_annotations_are_dropped():
    raw = raw_pod("web", annotations={"last-applied": "hunter2", "throttlewatch/alert": "off"})
    secret = {
        "env": [{"name": "A", "value": "hunter2"}],
        "args": ["hunter2"],
        "command": ["hunter2"],
    }
    raw["spec"]["containers"][0] |= secret

    pod = parse_pod(raw)

    assert "hunter2" not in repr(pod)
    assert pod.annotations == {"throttlewatch/alert": "off"}


def test_during_a_resize_the_request_in_force_counts():
    raw = raw_pod("web", {"app": resources("2")})
    raw["status"]["containerStatuses"][0]["resources"] = resources("1")

    assert parse_pod(raw).containers[0].resources.requests.cores == 1


def test_quantities_round_up():
    assert parse_amounts({"cpu": "0.0001", "memory": "512Mi"}) == (1, 536870912)
    assert parse_amounts({"cpu": 1.1, "memory": "1e3"}) == (1100, 1000)


@pytest.mark.parametrize("text", ["256MiB", "-1", "NaN", "Infinity", "", "1e999999999"])
def test_a_bad_quantity_is_named(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_amounts({"memory": text})


def test_a_log_link_cut_by_the_kubelet_is_named_from_its_target():
    pod = "p" * 200
    link = f"{pod}_shop_app-{'a' * 64}"[:251] + ".log"

    parsed = parse_link(link, f"/var/log/pods/shop_{pod}_1234/app/3.log")

    assert parsed == ("shop", pod, "app", "a" * 12, "1234", 3)
    assert parse_link("notes.txt", "") is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pod_list_as_powershell_saves_it(tmp_path, encoding):
    path = tmp_path / "pods.json"
    path.write_text(json.dumps({"items": [raw_pod("web")]}), encoding=encoding)

    assert [pod.name for pod in PodFile(str(path)).pods] == ["web"]


def test_one_odd_pod_or_a_broken_edit_loses_nothing_else(tmp_path):
    path = write_pods(tmp_path / "pods.json", {"metadata": {}}, 7, raw_pod("web"))
    file = PodFile(str(path))

    path.write_text("{")
    for _ in range(2):  # for as long as it is broken
        with pytest.raises(UserError, match="keeping the pods read before"):
            file.refresh()
    assert [pod.name for pod in file.pods] == ["web"]

    write_pods(path, raw_pod("db"))
    file.refresh()
    assert [pod.name for pod in file.pods] == ["db"]
