"""A rollout played pod by pod against the scheduler's filters.

Kubernetes chooses which old pod goes and where a new one lands, partly by chance. So the likeliest
run is played first, and others with seeded choices where the nodes are tight.
"""

import itertools
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttlewatch.rollout.bounds import old_pods_left
from throttlewatch.rollout.filters import Filter, Obstacle
from throttlewatch.rollout.footprint import Footprint
from throttlewatch.rollout.nodesets import EVERY_NODE
from throttlewatch.rollout.placement import RankedNodes
from throttlewatch.rollout.workload import Bounds

_AMPLE = 6  # with so many nodes open at every step, or all, no choice matters
_MOST_RUNS = 24
_MOST_COMPARED = 100  # old pods, so that a run takes linear time
_PODS_IN_ALL_RUNS = 200


class Placed(NamedTuple):
    """A pod on its node."""

    node: str
    pod: Footprint


class Stall(NamedTuple):
    """The point at which no node takes the next new pod."""

    ready: int  # new pods
    old: int
    obstacles: Counter[Obstacle]  # with the number of nodes
    certain: bool = True  # or it depends on choices


class Run(NamedTuple):
    """One way that a rollout can go."""

    nodes: list[str]  # of the new pods
    stall: Stall | None
    tight: bool


class Simulation(NamedTuple):
    """The nodes and the filters that a workload's new pods meet."""

    nodes: RankedNodes
    filters: Sequence[Filter]
    new: Footprint

    def outcome(self, old: Sequence[Placed], replicas: int, bounds: Bounds, in_order: bool) -> Run:
        """A run that finishes if any does, with the stall of any that does not."""
        first = self.play(old, replicas, bounds, in_order)
        if not first.tight:
            return first
        for seed in range(min(_MOST_RUNS, _PODS_IN_ALL_RUNS // max(1, replicas))):
            other = self.play(old, replicas, bounds, in_order, random.Random(seed), not first.stall)
            if first.stall and not other.stall:
                return other._replace(stall=first.stall._replace(certain=False))
            if other.stall and not first.stall:
                return first._replace(stall=other.stall._replace(certain=False))
        return first

    def play(
        self,
        old: Sequence[Placed],
        replicas: int,
        bounds: Bounds,
        in_order: bool,
        chance: random.Random | None = None,
        with_obstacles: bool = True,
    ) -> Run:
        """`in_order` removes the last old pod first, as a StatefulSet does."""
        state, left = _State(self), list(old)
        for each in left:
            state.add(*each, 1)
        nodes: list[str] = []
        tight = False
        for kept in old_pods_left(len(old), replicas, bounds):
            # A surge pod may be placed before the old ones that can go have gone.
            early = len(left) + len(nodes) < replicas + bounds.surge and len(left) > kept
            open_nodes = state.open_nodes() if early and chance and chance.getrandbits(1) else []
            while len(left) > kept and not open_nodes:
                index = len(left) - 1 if in_order else state.next_to_go(left, chance)
                state.add(*left.pop(index), -1)
            if not (open_nodes := open_nodes or state.open_nodes()):
                obstacles = state.obstacles() if with_obstacles else Counter()
                return Run(nodes, Stall(len(nodes), len(left), obstacles), True)
            tight |= len(open_nodes) < min(_AMPLE, len(self.nodes.names))
            node = chance.choice(open_nodes) if chance else min(open_nodes, key=state.own_on)
            state.add(node, self.new, 1)
            nodes.append(node)
        return Run(nodes, None, tight)

    def on_each_node(self, old: Sequence[Placed], surge: bool) -> Run:
        """A DaemonSet's: each new pod goes where the old one is."""
        state, nodes = _State(self), []
        obstacles: Counter[Obstacle] = Counter()
        for each in old:
            state.add(*each, 1)
        for node, pod in old:
            if not surge:
                state.add(node, pod, -1)
            obstacle = state.obstacle(node)
            if surge:
                state.add(node, pod, -1)
            if obstacle:
                obstacles[obstacle] += 1
            else:
                state.add(node, self.new, 1)
                nodes.append(node)
        stall = Stall(len(nodes), obstacles.total() if surge else 0, obstacles)
        return Run(nodes, stall if obstacles else None, False)


class _State:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._filters = simulation, [each.copy() for each in simulation.filters]
        self._own: Counter[str] = Counter()
        self._next = 0

    def add(self, node: str, pod: Footprint, count: int) -> None:
        self._own[node] += count
        for rule in self._filters:
            rule.add(node, count * rule.weight(pod))

    def own_on(self, node: str) -> int:
        return self._own[node]

    def obstacle(self, node: str) -> Obstacle | None:
        return next((rule.obstacle for rule in self._filters if not rule.allows(rule, node)), None)

    def obstacles(self) -> Counter[Obstacle]:
        return Counter(filter(None, map(self.obstacle, self._simulation.nodes.names)))

    def open_nodes(self) -> list[str]:
        """Like the scheduler, each search goes on from where the last one ended."""
        names, found = self._simulation.nodes.names, []
        for rank in self._round():
            if not self.obstacle(names[rank]):
                found.append(names[rank])
                if len(found) == _AMPLE:
                    self._next = rank + 1
                    break
        return found

    def next_to_go(self, left: Sequence[Placed], chance: random.Random | None) -> int:
        """A ReplicaSet first removes pods that share a node with the most of their kind."""
        some = range(max(0, len(left) - _MOST_COMPARED), len(left))
        most = max(self._own[left[index].node] for index in some)
        crowded = [index for index in some if self._own[left[index].node] == most]
        return chance.choice(crowded) if chance else crowded[-1]

    def _round(self) -> Iterator[int]:
        """The ranks of the nodes that are worth a try."""
        candidates = EVERY_NODE
        for rule in self._filters if len(self._simulation.nodes.names) > _AMPLE else ():
            if rule.candidates:
                candidates &= rule.candidates(rule)
        ranks = self._simulation.nodes.ranks_among(candidates)
        start = bisect_left(ranks, self._next)
        return (ranks[each] for each in itertools.chain(range(start, len(ranks)), range(start)))
