"""A release's name and namespace, from the names of the workloads that run."""

from collections.abc import Collection, Iterator

from throttlewatch.gitops.helm.finder import RELEASE_NAME
from throttlewatch.gitops.helm.render import Renderer, Setup
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.manifests.source import BuildOptions, SourceError

_MARKER = "zq7x"  # short, since charts cut long names
_BARE, _CONTAINS_CHART, _SPELLED_OUT = range(3)  # how well a workload's name shows the chart


def name_and_namespace(
    setup: Setup, options: BuildOptions, known: Collection[WorkloadKey]
) -> tuple[str, str]:
    """The pair that explains most known workloads. Raises SourceError if several do."""
    default = setup.name or setup.chart.name, setup.namespace or options.namespace
    if (setup.name and setup.namespace) or not known:
        return default
    renderer = Renderer(setup, options, setup.name or _MARKER, setup.namespace or _MARKER)
    matched: dict[tuple[str, str], set[WorkloadKey]] = {}
    strength: dict[tuple[str, str], int] = {}
    fixed: set[WorkloadKey] = set()  # their names do not depend on the release's
    for namespace, kind, name in {each.identity for each in renderer.render()}:
        for key in (k for k in known if k.kind == kind and namespace in (_MARKER, k.namespace)):
            if key.name == name:
                fixed.add(key)
            for release, how in _releases(name, key.name, setup.chart.name):
                pair = release, setup.namespace or key.namespace
                matched.setdefault(pair, set()).add(key)
                strength[pair] = max(how, strength.get(pair, _BARE))
    for namespace in {key.namespace for key in fixed}:
        here = [pair for pair in matched if pair[1] == namespace and strength[pair] != _BARE]
        for pair in here or [(default[0], setup.namespace or namespace)]:
            matched.setdefault(pair, set()).update(k for k in fixed if k.namespace == namespace)
            strength.setdefault(pair, _SPELLED_OUT)
    if not matched:
        return default
    likely = [pair for pair in matched if strength[pair] != _BARE]
    if not likely:
        cause = "its workloads are named after the release alone; give --release"
        raise SourceError(setup.chart.source.file, cause)
    best = max(likely, key=lambda pair: (len(matched[pair]), strength[pair], -len(pair[0]), pair))
    rivals = [
        pair
        for pair in likely
        if not matched[pair] <= matched[best]
        and (
            strength[pair] >= strength[best]
            or (pair[1] != best[1] and len(matched[pair]) == len(matched[best]))
        )
    ]
    if rivals:
        listed = ", ".join(f"{namespace}/{name}" for name, namespace in sorted([best, *rivals])[:6])
        cause = f"several releases could be of this chart ({listed}); give --release or -n"
        raise SourceError(setup.chart.source.file, cause)
    return best


def _releases(template: str, name: str, chart: str) -> Iterator[tuple[str, int]]:
    """The release names that would make `name` of a name that was rendered with the marker."""
    before, marker, after = template.partition(_MARKER)
    if not marker or not name.startswith(before):
        return
    rest = name.removeprefix(before)
    if rest.endswith(after) and RELEASE_NAME.fullmatch(release := rest.removesuffix(after)):
        bare = _CONTAINS_CHART if f"-{chart}-" in f"-{release}-" else _BARE
        yield release, _SPELLED_OUT if before or after or release == chart else bare
    # The usual `fullname` leaves out the chart's name, or its override, if the release's has it.
    parts = after.split("-")[1:] if after.startswith("-") else []
    for count in range(1, len(parts) + 1):
        dropped, tail = "-".join(parts[:count]), "".join(f"-{part}" for part in parts[count:])
        release = rest.removesuffix(tail)
        whole = dropped == chart or not f"-{chart}-".startswith(f"-{dropped}-")
        contained = whole and f"-{dropped}-" in f"-{release}-"
        if contained and rest.endswith(tail) and RELEASE_NAME.fullmatch(release):
            yield release, _SPELLED_OUT if release == dropped else _CONTAINS_CHART
