"""How a pod starts to get requests, and how it stops."""

import re
from collections.abc import Iterator, Sequence

from throttlewatch.audit.checks.injected import gets, has_gates
from throttlewatch.audit.checks.served import ServedPort, served_ports
from throttlewatch.audit.shell import parse_script
from throttlewatch.manifests.podspec import Container, Hook
from throttlewatch.patch.change import Named, Path
from throttlewatch.rollout.subject import Problem, Subject
from throttlewatch.rollout.workload import Values, WorkloadSpec

_NO_SHELL = re.compile(r"distroless|scratch|chainguard|cgr\.dev|chisel")
# The options with which API servers, ingress controllers and others serve on after SIGTERM.
_DELAY_OPTION = re.compile(
    r"--[\w.-]{0,80}(shutdown-delay|shutdown-grace-period|requestacceptgracetimeout)[\w-]*+"
    r"(?!=0s?$)",
    re.IGNORECASE,
)
_WITHDRAWAL_SECONDS = 5
_SHUTDOWN_SECONDS = 30
_GRACE = ("terminationGracePeriodSeconds",)
_SLEEP = ("lifecycle", "preStop", "sleep", "seconds")
_EXEC = ("lifecycle", "preStop", "exec")


def no_readiness_probe(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    for served in served_ports(subject):
        service, serving = served.service, served.containers
        if _is_probed(workload, serving) or service.spec.publish_not_ready_addresses:
            continue
        probe = *_path_of(workload, serving[0]), "readinessProbe", "tcpSocket", "port"
        effect = "lets it be scraped" if served.use == "scrapes" else "sends it requests"
        # A probe helps while another pod serves. A lone database drops its clients anyway.
        down_anyway = _is_alone(workload) and (
            served.use == "sessions" or workload.bounds.unavailable
        )
        yield Problem(
            "info" if served.use == "scrapes" or down_anyway else "warning",
            f"{_who(serving)} has no readiness probe, so Service "
            f"{service.metadata.name} {effect} before it listens.",
            "Add one. An HTTP check tells more than this one of the port.",
            subject.patch({probe: served.tcp_port})
            if served.tcp_port and len(serving) == 1
            else None,
        )
        return


def no_prestop(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    for served in served_ports(subject):
        service, serving = served.service, served.containers
        # No proxy routes to a headless Service's pods, and the next scrape makes up for one.
        if service.spec.cluster_ip == "None" or served.use == "scrapes":
            continue
        if service.spec.publish_not_ready_addresses:  # it keeps the endpoint to the end
            continue
        if any(map(_waits, serving)) or gets(workload, serving, _waits):
            continue
        patch: Values = {_path_of(workload, serving[0]) + _SLEEP: _WITHDRAWAL_SECONDS}
        if (grace := workload.spec.termination_grace_period_seconds) < 2 * _WITHDRAWAL_SECONDS:
            patch[_GRACE] = max(1, grace) + _WITHDRAWAL_SECONDS
        caveat = _why_waiting_is_not_enough(workload, served)
        yield Problem(
            "info" if caveat else "warning",
            f"{_who(serving)} has no preStop hook, so it gets SIGTERM while "
            f"Service {service.metadata.name} still sends it requests.{caveat}",
            "Let it wait until its endpoint is withdrawn, unless the program does so itself.",
            subject.patch(patch) if len(serving) == 1 else None,
        )
        return


def _is_probed(workload: WorkloadSpec, serving: Sequence[Container]) -> bool:
    def probed(container: Container) -> bool:
        # A startup probe also keeps the pod out until it listens.
        return bool(container.readiness_probe or container.startup_probe)

    return has_gates(workload) or any(map(probed, serving)) or gets(workload, serving, probed)


def _waits(container: Container) -> bool:
    words = (*container.command, *container.args)
    return bool(container.lifecycle.pre_stop) or any(map(_DELAY_OPTION.match, words))


def _is_alone(workload: WorkloadSpec) -> bool:
    return workload.kind != "DaemonSet" and max(workload.replicas, workload.max_replicas) == 1


def _why_waiting_is_not_enough(workload: WorkloadSpec, served: ServedPort) -> str:
    if served.use == "sessions":
        return " Its clients keep their connections open, and a hook does not save those."
    gap = workload.bounds.unavailable or not _is_probed(workload, served.containers)
    if gap and _is_alone(workload):
        return " A hook alone will not do: its only pod stops before the next one listens."
    return ""


def prestop_exceeds_grace(subject: Subject) -> Iterator[Problem]:
    grace = subject.workload.spec.termination_grace_period_seconds
    hooks = [(_seconds(hook), container.name) for container, hook in _hooks(subject.workload)]
    seconds, name = max(hooks, default=(0, ""))
    if seconds and seconds >= grace:
        yield Problem(
            "error",
            f"The preStop hook of container {name} sleeps {seconds} s, which counts within the "
            f"grace period of {grace} s, so the program is killed before it can shut down.",
            "Lengthen the grace period, or shorten the hook.",
            subject.patch({_GRACE: seconds + _SHUTDOWN_SECONDS}),
        )


def prestop_needs_shell(subject: Subject) -> Iterator[Problem]:
    for container, hook in _hooks(subject.workload):
        if not hook.exec or parse_script([*container.command, *container.args]).shell:
            continue  # its image has a shell
        bare, script = _NO_SHELL.search(container.image), parse_script(hook.exec.command)
        seconds = hook.sleep.seconds if hook.sleep else script.sleep_seconds
        if script.only_sleeps or (bare and seconds):
            path = _path_of(subject.workload, container)
            grace = subject.workload.spec.termination_grace_period_seconds
            usable = script.only_sleeps and 0 < seconds <= grace  # or the API refuses it
            image = f"an image like {container.image}" if bare else "an image without a shell"
            yield Problem(
                "warning" if bare else "info",
                f"The preStop hook of container {container.name} runs sleep, which fails in "
                f"{image}.",
                "The sleep action needs nothing from the image (Kubernetes 1.30 and later).",
                subject.patch({path + _SLEEP: seconds, path + _EXEC: None}) if usable else None,
            )


def shell_swallows_sigterm(subject: Subject) -> Iterator[Problem]:
    workload = subject.workload
    for container in () if workload.runs_once else workload.spec.lasting_containers:
        script = parse_script([*container.command, *container.args])
        if script.shell and script.commands and not script.passes_sigterm:
            yield Problem(
                "warning",
                f"Container {container.name} runs its program under a shell, which does not pass "
                f"SIGTERM on, so it is killed after "
                f"{workload.spec.termination_grace_period_seconds} s.",
                "Put exec before the script's last command, or run the program without the shell.",
            )


def _hooks(workload: WorkloadSpec) -> list[tuple[Container, Hook]]:
    return [
        (each, hook)
        for each in workload.spec.lasting_containers
        if (hook := each.lifecycle.pre_stop)
    ]


def _seconds(hook: Hook) -> int:
    if hook.sleep:
        return hook.sleep.seconds
    return parse_script(hook.exec.command).sleep_seconds if hook.exec else 0


def _who(serving: Sequence[Container]) -> str:
    return f"Container {serving[0].name}" if len(serving) == 1 else "The pod"


def _path_of(workload: WorkloadSpec, container: Container) -> Path:
    is_sidecar = container in workload.spec.init_containers
    return "initContainers" if is_sidecar else "containers", Named(container.name)
