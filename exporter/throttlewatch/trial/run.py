"""The trial itself: take the pod, try limits, and put the pod back whatever happens."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from throttlewatch.api.schema import Pod
from throttlewatch.client.sources import Source
from throttlewatch.demand.policy import max_delay
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import explained
from throttlewatch.kube.client.tunnel import is_ready
from throttlewatch.kube.model.pods import Json, parse_pod
from throttlewatch.kube.model.quantities import format_amount
from throttlewatch.kube.model.trials import RESULT_ANNOTATION, TRIAL_ANNOTATION, Result
from throttlewatch.text import cpu_quantity, percent
from throttlewatch.trial import figures
from throttlewatch.trial.choice import Choice, check_no_other_trial, pods_of
from throttlewatch.trial.note import Note
from throttlewatch.trial.preflight import Bounds
from throttlewatch.trial.replica import (
    Replica,
    StoppedError,
    check_is_ours,
    container_in,
    cpu_of,
    pending_resize,
)
from throttlewatch.trial.search import SHORTEST_HOLD, STEP, Hold, Outcome, Search
from throttlewatch.trial.signals import cancelled_by_signals
from throttlewatch.trial.verdict import Findings, Siblings

_POLL_SECONDS, _SAY_EVERY_SECONDS = 1.0, 15.0
_UNSEEN_SECONDS = 10.0  # after which nobody would notice that the trial does harm
_DEFERRED_SECONDS, _ENFORCED_SECONDS, _RECORDED_SECONDS = 15.0, 90.0, 10.0
_MOST_SIBLINGS = 5


class Trial:
    """One run, on one container."""

    def __init__(
        self,
        replica: Replica,
        source: Source,
        choice: Choice,
        bounds: Bounds,
        seconds: float,
        say: Callable[[str], None],
    ) -> None:
        self._replica, self._source, self._choice, self._bounds = replica, source, choice, bounds
        self._seconds, self._say = seconds, say
        self._container, self._now = choice.container, bounds.old
        deadline = datetime.now(UTC) + timedelta(seconds=seconds)
        self._note = Note(secrets.token_hex(4), choice.container, bounds.old, (), deadline)
        self._began = time.monotonic()
        self._siblings: dict[int, Siblings | None] = {}  # by limit
        before = figures.in_window(choice.seen, choice.container)
        self.findings = Findings(
            replica.namespace, replica.name, choice.container, bounds.old.limit, before
        )

    async def run(self, is_own_limit: bool) -> list[int]:
        """Returns the signals that ended it."""
        findings, task = self.findings, asyncio.create_task(self._try(is_own_limit))
        with cancelled_by_signals(task, self._say) as received:
            try:
                await task
            except asyncio.CancelledError:
                findings.notes.append("It was interrupted.")
            except StoppedError as error:
                findings.notes.append(str(error))
            except (ApiError, UserError) as error:
                cause = explained(error) if isinstance(error, ApiError) else error
                findings.notes.append(f"It ended early: {cause}.")
            finally:
                self._say("Putting the pod back.")
                findings.restored, said = await self._replica.restore(self._note, self._say)
                self._say(said)
            if not findings.restored:
                findings.notes.append(said)
        return received

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    async def _try(self, is_own_limit: bool) -> None:
        await self._take()
        delay = max_delay(parse_pod(self._choice.raw).annotations)
        old, cap = self._bounds.old.limit, self._bounds.cap
        search = Search(old, cap.limit, self._seconds, delay is not None)
        limit: int | None = self._bounds.first
        last = None
        while limit and self._elapsed < self._seconds:
            outcome, limit = await self._try_limit(limit, search, is_own_limit)
            last = outcome or last
        findings = self.findings
        if outcome := search.best or last:
            findings.siblings = self._siblings.get(outcome.limit)
        findings.judge(outcome)
        if (
            outcome
            and not outcome.is_enough
            and not is_own_limit
            and outcome.limit >= int(cap.limit)
        ):
            findings.notes.append(f"The limit could rise no further: {cap.because}.")
        if self._choice.siblings and outcome and not findings.siblings:
            findings.notes.append("The other replicas could not be compared.")
        if outcome and findings.verdict == "enough" and outcome.limit > old:
            await self._record(outcome)

    async def _take(self) -> None:
        """The note comes first and the look for others second, so two trials cannot both go on."""
        replica = self._replica
        pod = await replica.read()
        check_no_other_trial(replica.cluster, [pod])
        self._check_is_well(pod)
        if cpu_of(container_in(pod, self._container).desired) != self._now:
            raise StoppedError("Someone else has resized the container.")
        await replica.annotate(pod, {TRIAL_ANNOTATION: self._note.text})
        pods = await pods_of(replica.cluster, replica.namespace, self._choice.workload)
        others = [each for each in pods if each["metadata"]["name"] != replica.name]
        check_no_other_trial(replica.cluster, others)

    async def _try_limit(
        self, limit: int, search: Search, is_own_limit: bool
    ) -> tuple[Outcome | None, int | None]:
        """What this limit gave, if there was time to tell, and the next one to try, if any."""
        is_lower = limit < self._bounds.old.limit
        if harm := await self._resize(limit):
            return harm, None
        siblings = await self._sibling_reports()
        hold, following, said_at = Hold(self._container, limit, [await self._look()]), None, 0.0
        while self._elapsed < self._seconds:
            await asyncio.sleep(_POLL_SECONDS)
            hold.add(await self._look())
            if is_lower and (harm := hold.harm()):
                break
            if not is_own_limit and (wanted := search.next_limit(hold, self._elapsed)) != limit:
                following = wanted
                break
            if hold.seconds >= said_at + _SAY_EVERY_SECONDS:
                said_at = hold.seconds
                self._say(_progress(hold))
        self._siblings[limit] = self._compared(siblings, await self._sibling_reports())
        outcome = harm or hold.outcome(search.for_a_delay and not is_lower)
        if outcome and outcome.is_enough and hold.seconds < SHORTEST_HOLD * self._seconds:
            return None, following
        return outcome, following

    async def _resize(self, limit: int) -> Outcome | None:
        """Waits until the kernel enforces it. Returns early if a lower limit already throttles."""
        self._say(f"Setting the limit to {format_amount('cpu', limit)}.")
        earlier, new = await self._look(), self._bounds.at(limit)
        self._note = self._note._replace(ours=(self._now, new))
        await self._replica.move(self._note)
        self._now = new
        # The daemon reads limits less often than counters, and harm must not wait for that.
        was_calm = self.findings.before.throttle_ratio <= earlier.threshold
        watches_harm = was_calm and limit < self._bounds.old.limit
        hold, began = Hold(self._container, limit, [earlier]), time.monotonic()
        while self._elapsed < self._seconds:
            await asyncio.sleep(_POLL_SECONDS / 2)
            hold.add(report := await self._look(began))
            if watches_harm and (harm := hold.harm()):
                return harm
            seen = self._enforced_limit(report)
            is_rounded = seen != self._enforced_limit(earlier) and abs(seen - limit) <= STEP
            if seen == limit or is_rounded:
                break
            if time.monotonic() - began > _ENFORCED_SECONDS:
                raise StoppedError("The kernel did not get the new limit. See 'kubectl events'.")
        return None

    def _enforced_limit(self, report: Pod) -> int:
        return round(1000 * (figures.cgroup_of(report, self._container).limit_cores or 0))

    async def _look(self, resized_at: float | None = None) -> Pod:
        """A new report of the daemon, once the pod is known to be well and still ours."""
        cause = "no answer came in time"
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_UNSEEN_SECONDS):
                while True:
                    try:
                        self._check(await self._replica.read(), resized_at)
                        report = await self._source.pod(self._replica.namespace, self._replica.name)
                        if (report.age_seconds or 0) < _UNSEEN_SECONDS:
                            return report
                        cause = "its daemon has stopped sampling"
                    except (ApiError, UserError) as error:
                        if isinstance(error, ApiError) and error.status == 404:
                            raise StoppedError("The pod was deleted.") from None
                        cause = str(error)
                    await asyncio.sleep(_POLL_SECONDS)
        raise StoppedError(f"The pod can no longer be watched: {cause}.")

    def _check(self, pod: Json, resized_at: float | None) -> None:
        self._check_is_well(pod)
        check_is_ours(pod, self._note, self._now)
        if resized_at and (pending := pending_resize(pod)):
            reason, waited = pending.get("reason"), time.monotonic() - resized_at
            if reason == "Infeasible" or waited > _DEFERRED_SECONDS:
                raise StoppedError(
                    f"The kubelet calls the resize {reason}: {pending.get('message')}"
                )

    def _check_is_well(self, pod: Json) -> None:
        first = self._choice.raw
        if (
            pod["metadata"]["uid"] != first["metadata"]["uid"]
            or "deletionTimestamp" in pod["metadata"]
        ):
            raise StoppedError("The pod was deleted.")
        if _restarts(pod) != _restarts(first):
            raise StoppedError("A container of the pod has restarted.")
        if not is_ready(pod):
            raise StoppedError("The pod is no longer ready.")

    async def _sibling_reports(self) -> dict[str, Pod]:
        found = {}

        async def ask(name: str) -> None:
            with contextlib.suppress(ApiError, UserError, TimeoutError):
                async with asyncio.timeout(3 * _POLL_SECONDS):
                    found[name] = await self._source.pod(self._replica.namespace, name)

        await asyncio.gather(*(ask(each.pod) for each in self._choice.siblings[:_MOST_SIBLINGS]))
        return found

    def _compared(self, first: dict[str, Pod], last: dict[str, Pod]) -> Siblings | None:
        names, before, during = [], [], []
        for pod in (
            each for each in self._choice.siblings if each.pod in first.keys() & last.keys()
        ):
            if own := figures.between(first[pod.pod], last[pod.pod], self._container):
                names.append(pod.pod)
                before.append(figures.in_window(pod, self._container))
                during.append(own)
        return Siblings(names, figures.mean(before), figures.mean(during)) if names else None

    async def _record(self, outcome: Outcome) -> None:
        """The daemon exports the result, and so it reaches the history that `plan` reads."""
        findings = self.findings
        if not findings.is_near_its_need:
            why = "It may need much less" if outcome.need else "The daemon could not tell its need"
            findings.notes.append(f"{why}, so plan does not take this limit.")
            return
        result = Result(self._container, outcome.limit, outcome.request or 0)
        await self._replica.mark(self._note, self._now, {RESULT_ANNOTATION: result.text})
        end = time.monotonic() + _RECORDED_SECONDS
        while not findings.recorded and time.monotonic() < end:
            await asyncio.sleep(_POLL_SECONDS / 2)
            tried = figures.cgroup_of(await self._look(), self._container).tried_limit_cores
            findings.recorded = tried == outcome.limit / 1000
        if not findings.recorded:
            findings.notes.append(
                "The daemon did not take the result, so plan will not have it. Run "
                "'throttlewatch doctor'."
            )


def _restarts(pod: Json) -> list[int]:
    return [each.restarts for each in parse_pod(pod).containers if each.role != "ephemeral"]


def _progress(hold: Hold) -> str:
    if not (whole := hold.whole):
        return "Waiting for the daemon."
    state = "It takes all it gets." if hold.is_at_its_limit or hold.is_flat_out else "Measuring."
    ratio, used = percent(whole.throttle_ratio), cpu_quantity(whole.usage_cores)
    return f"{ratio} throttled, {used} used. {state}"
