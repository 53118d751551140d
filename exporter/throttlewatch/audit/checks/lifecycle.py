"""How a pod starts to get requests, and how it stops."""

import re
from collections.abc import Iterator, Sequence

from throttlewatch.audit.finding import Problem, Subject
from throttlewatch.audit.objects import Service
from throttlewatch.audit.parts import Container, Hook
from throttlewatch.audit.shell import parse_script
from throttlewatch.audit.work import WorkLimit
from throttlewatch.audit.workload import AuditedWorkload
from throttlewatch.kube.pods import Json

_NO_SHELL = re.compile(r"distroless|scratch|chainguard|cgr\.dev|chisel")
_WITHDRAWAL_SECONDS = 5
_SHUTDOWN_SECONDS = 30


def no_readiness_probe(subject: Subject) -> Iterator[Problem]:
    if subject.workload.spec.readiness_gates:
        return
    for service, port, serving in _served(subject):
        # A startup probe also keeps the pod out until it listens.
        probed = any(each.readiness_probe or each.startup_probe for each in serving)
        if not probed and not service.spec.publish_not_ready_addresses:
            probe = {"readinessProbe": {"tcpSocket": {"port": port}}}
            yield Problem(
                "warning",
                f"{_who(serving)} has no readiness probe, so Service "
                f"{service.metadata.name} sends it requests before it listens.",
                "Add one. An HTTP check tells more than this one of the port.",
                _patch(subject, serving[0], probe) if port and len(serving) == 1 else None,
            )
            return


def no_prestop(subject: Subject) -> Iterator[Problem]:
    for service, _, serving in _served(subject):
        # No proxy routes to a headless Service's pods.
        if service.spec.cluster_ip != "None" and not any(c.lifecycle.pre_stop for c in serving):
            patch = _container_patch(subject.workload, serving[0], _sleeping(_WITHDRAWAL_SECONDS))
            if (
                grace := subject.workload.spec.termination_grace_period_seconds
            ) < 2 * _WITHDRAWAL_SECONDS:
                patch["terminationGracePeriodSeconds"] = max(1, grace) + _WITHDRAWAL_SECONDS
            yield Problem(
                "warning",
                f"{_who(serving)} has no preStop hook, so it gets SIGTERM while "
                f"Service "
                f"{service.metadata.name} still sends it requests.",
                "Let it wait until its endpoint is withdrawn, unless the program does so itself.",
                subject.patch(patch) if len(serving) == 1 else None,
            )
            return


def prestop_exceeds_grace(subject: Subject) -> Iterator[Problem]:
    grace = subject.workload.spec.termination_grace_period_seconds
    work = subject.inventory.work
    hooks = [(_seconds(hook, work), container.name) for container, hook in _hooks(subject.workload)]
    seconds, name = max(hooks, default=(0, ""))
    if seconds and seconds >= grace:
        yield Problem(
            "error",
            f"The preStop hook of container {name} sleeps {seconds} s, which counts within the "
            f"grace period of {grace} s, so the program is killed before it can shut down.",
            "Lengthen the grace period, or shorten the hook.",
            subject.patch({"terminationGracePeriodSeconds": seconds + _SHUTDOWN_SECONDS}),
        )


def prestop_needs_shell(subject: Subject) -> Iterator[Problem]:
    work = subject.inventory.work
    for container, hook in _hooks(subject.workload):
        if not hook.exec or parse_script([*container.command, *container.args], work).shell:
            continue  # its image has a shell
        bare, script = _NO_SHELL.search(container.image), parse_script(hook.exec.command, work)
        seconds = hook.sleep.seconds if hook.sleep else script.sleep_seconds
        if script.only_sleeps or (bare and seconds):
            change = _sleeping(seconds)
            change["lifecycle"]["preStop"]["exec"] = None
            grace = subject.workload.spec.termination_grace_period_seconds
            usable = script.only_sleeps and 0 < seconds <= grace  # or the API refuses it
            image = f"an image like {container.image}" if bare else "an image without a shell"
            yield Problem(
                "warning" if bare else "info",
                f"The preStop hook of container {container.name} runs sleep, which fails in "
                f"{image}.",
                "The sleep action needs nothing from the image (Kubernetes 1.30 and later).",
                _patch(subject, container, change) if usable else None,
            )


def shell_swallows_sigterm(subject: Subject) -> Iterator[Problem]:
    workload, work = subject.workload, subject.inventory.work
    for container in () if workload.runs_once else _lasting(workload):
        script = parse_script([*container.command, *container.args], work)
        if script.shell and script.commands and not script.passes_sigterm:
            yield Problem(
                "warning",
                f"Container {container.name} runs its program under a shell, which does not pass "
                f"SIGTERM on, so it is killed after "
                f"{workload.spec.termination_grace_period_seconds} s.",
                "Put exec before the script's last command, or run the program without the shell.",
            )


def _served(subject: Subject) -> Iterator[tuple[Service, int | str | None, list[Container]]]:
    """Each port of each Service, with the containers that may listen there."""
    lasting = [] if subject.workload.runs_once else _lasting(subject.workload)
    steps = sum(3 + len(each.ports) for each in lasting)
    for service in subject.inventory.services.get(subject.workload, ()) if lasting else ():
        subject.inventory.work.spend(len(service.spec.ports) * steps, "match Services to ports")
        for port in service.spec.ports:
            target = port.target_port or port.port
            declaring = [c for c in lasting if any(target in (p.name, p.port) for p in c.ports)]
            if declaring or isinstance(target, int):  # a name that no container has gets no traffic
                yield service, target if port.protocol == "TCP" else None, declaring or lasting


def _lasting(workload: AuditedWorkload) -> list[Container]:
    sidecars = (each for each in workload.spec.init_containers if each.restart_policy == "Always")
    return [*workload.spec.containers, *sidecars]


def _hooks(workload: AuditedWorkload) -> list[tuple[Container, Hook]]:
    return [(each, hook) for each in _lasting(workload) if (hook := each.lifecycle.pre_stop)]


def _seconds(hook: Hook, work: WorkLimit) -> int:
    if hook.sleep:
        return hook.sleep.seconds
    return parse_script(hook.exec.command, work).sleep_seconds if hook.exec else 0


def _who(serving: Sequence[Container]) -> str:
    return f"Container {serving[0].name}" if len(serving) == 1 else "The pod"


def _sleeping(seconds: int) -> Json:
    return {"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}}


def _container_patch(workload: AuditedWorkload, container: Container, change: Json) -> Json:
    key = "initContainers" if container.name in workload.init_container_names else "containers"
    return {key: [{"name": container.name, **change}]}


def _patch(subject: Subject, container: Container, change: Json) -> str | None:
    return subject.patch(_container_patch(subject.workload, container, change))
