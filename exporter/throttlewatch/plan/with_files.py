"""A plan for workloads that are kept in files, which may serve several clusters."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

from throttlewatch.gitops.repository import Repository
from throttlewatch.history.running import Running
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.patch.values import patch_of
from throttlewatch.plan.gather import History, as_annotated, gaps
from throttlewatch.plan.guard import Difference, Guard
from throttlewatch.plan.result import Plan
from throttlewatch.remedy import running
from throttlewatch.remedy.cluster import UnknownScaler
from throttlewatch.remedy.fleet import Case, recommend_together
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.together import for_the_neediest
from throttlewatch.remedy.values import Options
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.text import some


class Planner:
    """Each cluster has its own view of the files."""

    def __init__(
        self,
        history: History,
        now: Running,
        files: Repository,
        live: Inventory | None,
        kubectl_options: Sequence[str],
    ) -> None:
        self._history, self._now, self._files = history, now, files
        planned = history.clusters or [""]
        self._guard = cache(
            lambda cluster: Guard(files, cluster, now, live if cluster in planned else None)
        )
        self.specs = {
            cluster: Specs(
                live,
                self._guard(cluster).objects,
                kubectl_options,
                self._unknown_scaler,
                self._guard(cluster).sees_scalers,
            )
            for cluster in planned
        }
        self._differences: dict[WorkloadKey, Difference] = {}
        self._remarks: dict[WorkloadKey, str] = {}

    def plan(self, options: Options) -> Plan:
        cases = [
            case
            for cluster, specs in self.specs.items()
            for case in self._history.cases(specs, cluster)
        ]
        by_cluster: dict[str, list[Case]] = defaultdict(list)
        for case in self._one_for_each_place(cases, options):
            by_cluster[case.workload.key.cluster].append(as_annotated(case))
        found = [
            each
            for cluster, own in by_cluster.items()
            for each in recommend_together(own, self.specs[cluster], options)
        ]
        harm = {case.workload.key: case.harm for own in by_cluster.values() for case in own}
        found.sort(key=lambda each: (-harm[each.workload.key], each.workload.key))
        for each in (each for each in found if each.change and each.workload.key in self._remarks):
            each.warnings.append(self._remarks[each.workload.key])
        plan = Plan.of(found, next(iter(self.specs.values())), self._history.by_label)
        plan.not_checked += gaps(self._history, cases, options)
        self._edit(plan)
        return plan

    def _one_for_each_place(self, cases: Sequence[Case], options: Options) -> Iterator[Case]:
        def recommended(case: Case) -> Recommendation:
            return case.recommended(self.specs[case.workload.key.cluster], options, Room())

        sharing: dict[Hashable, list[Case]] = defaultdict(list)
        for each in cases:
            key = each.workload.key
            case, difference = self._guard(key.cluster).checked(each, recommended)
            places = self._files.places_of(key)
            if difference:
                self._differences[key] = difference
            sharing[places[0] if places and not difference else key].append(case)
        for own in sharing.values():
            case = for_the_neediest(own) if own[1:] else own[0]
            yield case if case.workload.key in self._differences else self._shared(case, own)

    def _shared(self, case: Case, seen: Sequence[Case]) -> Case:
        """Nothing is lowered for a cluster whose history was not read."""
        workload, key = case.workload, case.workload.key
        places = self._files.places_of(key)
        alike = [
            other.cluster
            for other in self._others_at_its_place(key)
            if not running.differing(workload.values, self._now.values[other], workload.spec)
        ]
        unseen = sorted(set(alike) - {each.workload.key.cluster for each in seen})
        why = None
        if alike:
            self._remarks[key] = f"Its files may also serve cluster {some(sorted(alike))}."
        if unseen:
            why = f"its files may also serve cluster {some(unseen)}, which this plan leaves out"
        elif not key.cluster and self._files.may_run_elsewhere(key):
            why = "an ApplicationSet may deploy its files to clusters that this history lacks"
        elif len(places) > len(seen):
            self._remarks[key] = f"Its files are deployed {len(places)} times, and all will change."
            why = f"its files are deployed {len(places)} times, and not all are in this history"
        if not why:
            return case
        evidence = {n: each._replace(too_little_to_lower=why) for n, each in case.evidence.items()}
        return case._replace(evidence=evidence)

    def _others_at_its_place(self, key: WorkloadKey) -> list[WorkloadKey]:
        if not (places := self._files.places_of(key)):
            return []
        others = (key._replace(cluster=each) for each in sorted(self._now.clusters - {key.cluster}))
        running_there = (each for each in others if each in self._now.values)
        # What deploys a cluster's copy may not be among the files.
        return [each for each in running_there if self._files.places_of(each) in (places, [])]

    def _unknown_scaler(self, key: WorkloadKey) -> UnknownScaler | None:
        """A shared request may move only if every cluster's target moves with it."""
        guard = self._guard(key.cluster)
        if unknown := guard.unknown_scaler(key):
            return unknown
        if not (subject := self.specs[key.cluster].subject(key)):
            return None
        values = subject.inventory.admitted(subject.workload)
        for other in self._others_at_its_place(key):
            theirs, has_a_place = self._guard(other.cluster), self._files.places_of(other)
            if running.differing(values, self._now.values[other], subject.workload):
                # One that --cluster leaves out, and that runs other values, has other files.
                if has_a_place and other.cluster in self.specs and subject.workload.scaler:
                    why = f"cluster {other.cluster} may take that target, and runs other values"
                    return UnknownScaler(why, "Name the cluster of these files with --cluster.")
            elif has_a_place and theirs.targets_of(other) != guard.targets_of(key):
                why = f"cluster {other.cluster} shares that request, and is scaled differently"
                return UnknownScaler(why, "Give each cluster a request of its own.")
            elif unknown := (theirs if has_a_place else guard).unknown_scaler(other):
                return unknown._replace(why=f"in cluster {other.cluster}, {unknown.why}")
        return None

    def _edit(self, plan: Plan) -> None:
        plan.files_differ = {key: each.in_files for key, each in self._differences.items()}
        keys = [each.workload.key for each in plan.changes]
        plan.not_in_files = {k: self._differences[k].reason for k in keys if k in self._differences}
        patches = {
            each.workload.key: patch_of(each.change)
            for each in plan.changes
            if each.workload.key not in self._differences
        }
        plan.edits = self._files.edit([*patches.values()], [key.cluster for key in patches])
        reasons = {id(patch): reason for patch, reason in plan.edits.left_alone}
        plan.not_in_files |= {key: reasons[id(p)] for key, p in patches.items() if id(p) in reasons}
        plan.not_checked += self._files.not_checked
