"""Recommendations for several workloads, which have to roll out beside each other."""

from collections.abc import Iterable
from typing import NamedTuple

from throttlewatch.remedy.evidence import Evidence
from throttlewatch.remedy.recommend import Recommendation, recommend
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.values import Options
from throttlewatch.remedy.workload import Workload


class Case(NamedTuple):
    """What is known of one workload."""

    workload: Workload
    evidence: Evidence
    node_load: float | None = None

    @property
    def harm(self) -> float:
        return max((each.harm for each in self.evidence.values()), default=0)

    def recommended(self, specs: Specs, options: Options, room: Room) -> Recommendation:
        cluster = specs.cluster(self.workload.key, self.node_load, room)
        return recommend(self.workload, self.evidence, cluster, options)


def recommend_together(
    cases: Iterable[Case], specs: Specs, options: Options
) -> list[Recommendation]:
    """The most harmful throttling comes first, also where there is no room for all."""
    ranked = sorted(cases, key=lambda each: (-each.harm, each.workload.key))
    found = [each.recommended(specs, options, Room()) for each in ranked]
    claiming = {
        index: subject
        for index, each in enumerate(found)
        if each.change and not each.blocked and (subject := specs.subject(each.workload.key))
    }
    # Most changes fit even if all the others get what they ask for. Only the rest are tight.
    at_most = Room()
    for index, subject in claiming.items():
        at_most.take(Room().claim(subject, found[index].change))
    at_worst = {n: at_most.claim(each, found[n].change) for n, each in claiming.items()}
    if not (affected := [index for index, claim in at_worst.items() if claim.obstacles]):
        return found
    room = Room()

    def settle(index: int) -> None:
        found[index] = result = ranked[index].recommended(specs, options, room)
        if not result.blocked:
            room.take(room.claim(claiming[index], result.change), at_worst[index].is_blocked)

    for index in claiming:
        settle(index)
    # Their warnings must count the changes that came after them too.
    for index in reversed(affected):
        if not found[index].blocked:
            room.release(claiming[index].workload.key)
            settle(index)
    return found
