"""What happens on a node, and the minutes in which its alert must fire."""

from tests.support.pods import id_of, raw_pod, resources
from throttlewatch.cgroup.readings import CpuSettings
from throttlewatch.demand.profile import Profile, Subject
from throttlewatch.kube.loglinks import LogLink
from throttlewatch.kube.names import Names

OWNER = [{"kind": "StatefulSet", "name": "db", "controller": True}]
HEAVY = (10, 4)
ALWAYS, NEVER = [(13, 45)], []
CASES = {}


def case(firing, text=""):
    """`firing` lists the minutes, first and last, in which it must fire; it may 3 around them."""

    def register(play):
        CASES[play.__name__] = play, firing, text
        return play

    return register


def one_container(scene, rates, name="web", **details):
    scene.set_pods(raw_pod(name, {"app": resources(limits="250m")}, **details))
    return scene.add(name, "app", 250, rates)


def profiled(scene, rates, **fields):
    one_container(scene, rates)

    def give_profile():
        (pod,) = (each for each in scene.monitor._table.pods if each.named.name == "web")
        subject = Subject(0.025, 0.1, 0.05)
        pod.containers["app"].profile = Profile(subject, 60, 0.2, 4, 0.3, (), 4.4, **fields)

    return {5: give_profile}


@case(ALWAYS, "It delays work by 71ms at the 99th percentile. Raise the limit: 600m")
def with_a_delay(scene):
    return profiled(scene, HEAVY, limit_cores=0.6, delay_seconds=0.071)


def with_a_busier_replica(scene):
    names = {"db-0": 0.6, "db-1": 0.9}
    app = {"app": resources(limits="250m")}
    scene.set_pods(*(raw_pod(name, app, ownerReferences=OWNER) for name in names))
    for name in names:
        scene.add(name, "app", 250, HEAVY)

    def give_profiles():
        for pod in scene.monitor._table.pods:
            if limit := names.get(pod.named.name):
                profile = Profile(Subject(0.025, 0.1, 0.05), 60, 0.2, 4, 0.3, (), 4.4)
                pod.containers["app"].profile = profile._replace(limit_cores=limit)

    return {5: give_profiles}


@case(ALWAYS, "try 750m as a next step, since its demand is hidden.")
def with_hidden_demand(scene):
    return profiled(scene, (10, 10), demand_hidden=True)


@case(ALWAYS, "Cause: bursty. No limit can be advised with confidence yet")
def on_a_busy_node(scene):
    return profiled(scene, HEAVY, limit_cores=0.6, delay_seconds=0.071, caveats=("Busy.",))


@case(NEVER)
def just_below(scene):
    one_container(scene, (10, 0.49))


@case([(14, 45)], "The 250m CPU limit of container app was hit in 5.1% of its periods")
def just_above(scene):
    one_container(scene, (10, 0.51), ownerReferences=OWNER)


@case(NEVER)
def near_idle_at_a_third(scene):
    one_container(scene, (0.6, 0.2))


@case(NEVER)
def near_idle_sidecar_beside_a_busy_healthy_container(scene):
    scene.set_pods(raw_pod("web", {"app": resources(limits="1"), "side": resources(limits="10m")}))
    scene.add("web", "app", 1000, (10, 0.35))  # above the minimum rate and below the threshold
    scene.add("web", "side", 10, (0.6, 0.2))  # the other way round


@case(ALWAYS, "limit of container app was hit in 8%")
def throttled_beside_a_calm_sidecar(scene):
    scene.set_pods(raw_pod("web", {"app": resources(limits="1"), "side": resources(limits="1")}))
    scene.add("web", "app", 1000, (10, 0.8))
    scene.add("web", "side", 1000, (10, 0))


@case(ALWAYS, "The 300m CPU limit of the pod as a whole was hit in 90%")
def pod_quota_alone(scene):
    scene.set_pods(raw_pod("web", {"a": {}, "b": {}}, spec={"resources": resources(limits="300m")}))
    scene.add("web", None, 300, (10, 9))
    scene.add("web", "a", 300, (10, 0))
    scene.add("web", "b", 300, (10, 0.1))


@case(ALWAYS, "The 250m CPU limit of container app was hit in 60%")
def ordinary_pod_quota_points_at_its_container(scene):
    one_container(scene, HEAVY)
    scene.add("web", None, 250, (10, 6))


@case(NEVER)
def muted(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/alert": "off"})


@case(NEVER)
def below_its_own_threshold(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/threshold": "0.5"})


@case([(15, 45)])
def above_its_own_lower_threshold(scene):
    one_container(scene, (10, 0.4), annotations={"throttlewatch/threshold": "0.01"})


@case(ALWAYS)
def with_a_mistyped_threshold(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/threshold": "50"})


@case(NEVER)
def in_an_excluded_namespace(scene):
    one_container(scene, HEAVY, namespace="kube-system")


@case(NEVER)
def not_yet_delivered_by_the_api(scene):
    scene.add("web", "app", 250, HEAVY)


@case(ALWAYS, "container app")
def with_a_hostile_name(scene):
    one_container(scene, HEAVY, name='a"} or {{ .x }} \\ <b>')


@case(NEVER)
def shorter_than_the_hold(scene):
    app = one_container(scene, HEAVY)
    return {4: lambda: scene.set_rates(app, (10, 0))}


@case([(13, 45)])
def wavering_around_the_threshold(scene):
    app = one_container(scene, (10, 0.6))
    rates = {minute: 0.4 if minute % 2 else 0.6 for minute in range(15, 45, 3)}
    return {at: lambda r=rate: scene.set_rates(app, (10, r)) for at, rate in rates.items()}


@case([(13, 27)])
def fixed(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: scene.set_rates(app, (10, 0))}


@case(ALWAYS)
def restarted(scene):
    scene.add("web", None)
    app = one_container(scene, HEAVY)

    def start_again():
        scene.set_pods(raw_pod("web", {"app": resources(limits="250m")}, run=1))
        scene.add("web", "app", 250, HEAVY, run=1)

    return {7: lambda: scene.remove(app), 8: start_again}  # while the alert is pending


@case([(13, 24)])
def deleted(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: (scene.remove(app), scene.set_pods())}


@case([(14, 45)])
def exporter_replaced_while_firing(scene):
    one_container(scene, (10, 0.6), ownerReferences=OWNER)  # takes 150 s to be significant again
    return {20: scene.restart_daemon}


@case([(13, 27)])
def exporter_replaced_after_the_fix(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: scene.set_rates(app, (10, 0)), 22: scene.restart_daemon}


def lose_the_api(scene, links=True):
    """A daemon that starts without it knows the pods by their log links at best."""
    found = [LogLink(p.namespace, p.name, "app", id_of(p.name)[:12], p.uid) for p in scene.pods]
    scene.names = Names((), tuple(found) if links else (), stale=True)


def restart_without_the_api(scene, links=True):
    names = scene.names
    return {
        20: lambda: (scene.restart_daemon(), lose_the_api(scene, links)),
        42: lambda: setattr(scene, "names", names),
    }


@case(ALWAYS, "container app")
def restarted_while_the_api_is_away(scene):
    one_container(scene, HEAVY, ownerReferences=OWNER)
    return restart_without_the_api(scene)


@case([(15, 45)])
def restarted_without_the_api_and_its_own_lower_threshold(scene):
    one_container(scene, (10, 0.4), annotations={"throttlewatch/threshold": "0.01"})
    return restart_without_the_api(scene)


@case(ALWAYS)
def restarted_without_any_names(scene):
    one_container(scene, HEAVY, ownerReferences=OWNER)
    return restart_without_the_api(scene, links=False)


@case([(13, 33)])
def fixed_while_the_api_is_away(scene):
    app = one_container(scene, HEAVY, ownerReferences=OWNER)
    return restart_without_the_api(scene) | {26: lambda: scene.set_rates(app, (10, 0))}


@case([(26, 45)])
def the_api_comes_only_after_the_wait_for_annotations(scene):
    one_container(scene, HEAVY, ownerReferences=OWNER)
    names = scene.names
    lose_the_api(scene)
    return {35: lambda: setattr(scene, "names", names)}


@case(NEVER)
def muted_and_the_api_comes_within_the_wait(scene):
    one_container(scene, HEAVY, annotations={"throttlewatch/alert": "off"})
    names = scene.names
    lose_the_api(scene)
    return {14: lambda: setattr(scene, "names", names)}


@case(ALWAYS, "cannot measure it now")
def its_counters_become_unreadable(scene):
    app = one_container(scene, HEAVY)
    return {20: lambda: setattr(app, "readable", False)}


@case([(13, 24)])
def deleted_on_a_node_with_the_wrong_name(scene):
    app = one_container(scene, HEAVY)
    links = tuple(LogLink("shop", p.name, "app", id_of(p.name)[:12], p.uid) for p in scene.pods)
    return {15: lambda: setattr(scene, "names", Names((), links)), 20: lambda: scene.remove(app)}


@case([(13, 24)])
def its_limit_is_removed_while_another_pod_is_unreadable(scene):
    scene.set_pods(raw_pod("web"), raw_pod("broken"))
    scene.add("broken", "app", 100).readable = False
    app = scene.add("web", "app", 250, HEAVY)
    return {20: lambda: setattr(app, "settings", CpuSettings(None, 0.1))}
