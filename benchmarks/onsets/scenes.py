"""What happens in each history. Times are real seconds, which Prometheus gets stretched."""

from collections.abc import Iterator
from typing import NamedTuple

SECONDS = 180
HALF = SECONDS // 2  # with `two_days`, the first half is a day before the second


class Rollout(NamedTuple):
    """A new revision, one replica after the other."""

    at: float
    cost: float = 1  # of a request, against the revision before
    overlap: float = 0.5  # for which a new pod runs beside the one that it replaces
    limit: float = 1  # against the one before
    warm_up: float = 1  # the cost of a request in a new pod's first seconds


class Rise(NamedTuple):
    """More requests, from `at` on or until `until`."""

    at: float
    times: float
    over: float = 0
    until: float = SECONDS


class Scene(NamedTuple):
    """`because` and `at` are the truth. A gradual onset lies between `at` and `at + over`."""

    name: str
    program: str
    because: str
    at: float
    over: float = 0
    replicas: int = 2
    nodes: int = 1
    headroom: float = 4.5  # the requests that fit into one period's CFS quota
    rollouts: tuple[Rollout, ...] = ()
    rises: tuple[Rise, ...] = ()
    resized_to: float | None = None  # times the limit, in place
    scaled_to: int | None = None
    slower: float = 1  # the cost of a request on the last node
    two_days: bool = False

    def load(self, moment: float) -> float:
        factor = 1.0
        for rise in (each for each in self.rises if each.at <= moment < each.until):
            done = min(1, (moment - rise.at) / rise.over) if rise.over else 1
            factor *= 1 + (rise.times - 1) * done
        return factor


class Life(NamedTuple):
    """One pod of a scene."""

    name: str
    revision: str
    node: int
    born: float
    dies: float
    cost: float
    limit: float
    warm_up: float


def lives(scene: Scene) -> Iterator[Life]:
    for replica in range(scene.replicas):
        born, cost, limit, warm_up = 0.0, 1.0, 1.0, 1.0
        leaves = scene.at if replica >= (scene.scaled_to or scene.replicas) else SECONDS
        for number, rollout in enumerate([*scene.rollouts, None]):
            follows = rollout.at + replica * rollout.overlap if rollout else leaves
            dies = min(leaves, follows + rollout.overlap if rollout else leaves)
            name, node = f"{scene.name}-r{number}-{replica}", replica % scene.nodes
            yield Life(name, f"r{number}", node, born, dies, cost, limit, warm_up)
            if rollout:
                born, warm_up = follows, rollout.warm_up
                cost, limit = cost * rollout.cost, limit * rollout.limit


def _release(name: str, program: str, rollout: Rollout, **more: object) -> Scene:
    return Scene(name, program, "release", rollout.at, rollouts=(rollout,))._replace(**more)  # type: ignore[arg-type]


def _rise(name: str, program: str, rise: Rise, *rollouts: Rollout, replicas: int = 2) -> Scene:
    return Scene(
        name, program, "load_rose", rise.at, rise.over, replicas, 1, 4.5, rollouts, (rise,)
    )


def _daily(name: str, program: str, first: float, second: float, *rollouts: Rollout) -> Scene:
    """A peak at the same time on both days. The onset is that of the first that throttles."""
    rises = Rise(50, first, until=HALF), Rise(HALF + 50, second)
    at = 50 if first >= second else HALF + 50
    return Scene(name, program, "load_rose", at, rollouts=rollouts, rises=rises, two_days=True)


TUNING = (
    _release("costlier", "node", Rollout(100, 2.5)),
    _release("costlier-single", "nginx", Rollout(85, 3), replicas=1),
    _release("costlier-canary", "go", Rollout(70, 2.5, overlap=30)),
    Scene("lowered", "nginx", "limit_lowered", 95, rollouts=(Rollout(95, limit=0.4),)),
    Scene("scaled-in", "node", "replicas_fell", 105, replicas=3, scaled_to=1),
    _rise("rush", "go", Rise(110, 3)),
    #
    _release("costlier-slightly", "nginx", Rollout(90, 1.7), headroom=3.6),
    _release("costlier-cold", "node", Rollout(80, 2.2, warm_up=1.5), nodes=2),
    Scene("resized", "go", "limit_lowered", 100, resized_to=0.4),
    Scene("slow-node", "nginx", "node", 100, replicas=3, nodes=2, slower=2.7),
    _rise("ramp", "node", Rise(80, 3, over=40)),
    _rise("release-in-ramp", "nginx", Rise(70, 3, over=50), Rollout(90)),
    #
    Scene("costlier-second", "go", "release", 115, rollouts=(Rollout(50), Rollout(115, 2.5))),
    Scene("halved", "nginx", "replicas_fell", 90, replicas=4, scaled_to=2, headroom=3.7),
    Scene("slow-node-two", "node", "node", 85, nodes=2, slower=2.5),
    _rise("release-before-rush", "nginx", Rise(105, 3), Rollout(95)),
    _rise("release-in-rush", "node", Rise(90, 3), Rollout(90, overlap=5)),
    Scene("lowered-cold", "node", "limit_lowered", 80, rollouts=(Rollout(80, 1, 3, 0.35, 1.5),)),
    #
    _daily("daily", "nginx", 3, 3),
    _daily("daily-release", "node", 3, 3, Rollout(HALF + 50)),
    _rise("release-after-rush", "go", Rise(85, 3), Rollout(92, warm_up=1.5)),
    _rise("cold-release-in-ramp", "nginx", Rise(85, 3, over=45), Rollout(85, warm_up=2)),
    Scene(
        "costlier-after-fix",
        "nginx",
        "release",
        120,
        headroom=1.8,
        rollouts=(Rollout(50, limit=2.5), Rollout(120, 3)),
    ),
    Scene("scaled-in-late", "go", "replicas_fell", 135, replicas=3, scaled_to=1),
)

HELD_OUT = (
    _release("held-costlier", "jvm", Rollout(93, 2.8, overlap=2)),
    _release(
        "held-costlier-three", "nginx", Rollout(118, 2.3, 4, warm_up=1.4), replicas=3, nodes=2
    ),
    Scene("held-lowered", "go", "limit_lowered", 77, rollouts=(Rollout(77, 1, 2, 0.35),)),
    Scene("held-scaled-in", "nginx", "replicas_fell", 112, replicas=3, scaled_to=1),
    _rise("held-release-in-ramp", "node", Rise(75, 3.2, over=35), Rollout(88, 1, 1, warm_up=1.6)),
    _rise("held-rush", "jvm", Rise(98, 3), replicas=1),
    #
    Scene("held-slow-node", "go", "node", 103, replicas=3, nodes=2, slower=3),
    Scene("held-resized", "node", "limit_lowered", 121, replicas=1, resized_to=0.35),
    _release("held-costlier-single", "go", Rollout(72, 3), replicas=1),
    _rise("held-release-in-rush", "nginx", Rise(100, 3), Rollout(101, overlap=6)),
    _daily("held-daily", "nginx", 1.6, 3.2, Rollout(HALF + 30)),
    _daily("held-daily-release", "go", 3, 3, Rollout(HALF + 49, overlap=1)),
)
