"""The Applications that an ApplicationSet generates, and edits of what they are made from."""

import itertools
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from throttlewatch.gitops.checkout import matching
from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.gotemplate import rendered
from throttlewatch.gitops.helm.values import Key, Values, list_at, mapping_at, merged, nodes
from throttlewatch.gitops.proof import in_halves, require_exactly
from throttlewatch.gitops.reading import Reading
from throttlewatch.gitops.templated import PARAMETER, traced
from throttlewatch.gitops.unit import Declarer, Spot, Unit, text_at
from throttlewatch.gitops.unseen import Unseen
from throttlewatch.manifests.documents import Manifest, Parsed
from throttlewatch.manifests.source import Source, SourceError, values_in
from throttlewatch.patch.change import LeftAlone, Patch, Path
from throttlewatch.patch.paths import EditError, at, dotted, with_value

# Which clusters there are is kept in Argo CD's own cluster. One of no name stands for them all.
_ANY = "any-cluster"
_CLUSTER = dict.fromkeys(("name", "nameNormalized", "server"), _ANY)
_MOST_APPLICATIONS = 5000


class _Parameters(NamedTuple):
    """Those of one Application, and where they are written."""

    values: Values
    spots: Sequence[tuple[Spot, Values]] = ()

    def joined(self, other: "_Parameters") -> "_Parameters":
        return _Parameters(merged(other.values, self.values), (*self.spots, *other.spots))


def application_set(declarer: Declarer, reading: Reading) -> Iterator[Unit]:
    unit = _Applications(declarer, reading)
    unit.load()  # now, since what it takes depends on that
    yield unit
    if unit.failure:
        spec = mapping_at(declarer.manifest.raw, "spec")
        yield Unseen(declarer, (), [at(spec, ("template", "spec")), spec.get("templatePatch")])


class _Applications(Unit):
    def __init__(self, declarer: Declarer, reading: Reading) -> None:
        super().__init__(Source("file", declarer.file, declarer.file), declarer, declarer.namespace)
        self._set, self._reading = declarer, reading
        self._checkout = reading.checkout(declarer)
        self._parameters: dict[str, _Parameters] = {}  # by Application

    def takes(self) -> Iterator[str]:
        """Where it cannot be read, what it would override must not pass for a source."""
        if self.failure:
            yield from self._folders_of(lambda source: bool(source.keys() & {"helm", "kustomize"}))

    def uses(self) -> Iterable[Hashable]:
        spots = (spot for each in self._parameters.values() for spot, _ in each.spots)
        return {Spot(each.holder).identity for each in spots if isinstance(each.holder, str)}

    def may_deploy_more_of(self, unit: Unit) -> bool:
        if self.failure:
            real = os.path.realpath(unit.source.path)
            tops = map(os.path.realpath, self._folders_of(lambda source: True))
            return any(f"{real}/".startswith(f"{top}/") for top in tops)
        own = (each.manifest.name for each in unit.declarers if each.unit is self)
        return any(self._parameters[name].values.get("server") == _ANY for name in own)

    def _folders_of(self, counts: Callable[[Values], bool]) -> Iterator[str]:
        """Those that its template's paths may mean."""
        raw = self._set.manifest.raw
        spec = at(raw, ("spec", "template", "spec"))
        for source in map(mapping_at, list_at(spec, "sources") or [at(spec, ("source",))]):
            patterns = [re.sub(r"\{\{.*?\}\}", "*", text_at(source, "path"))]
            if patterns == ["*"]:  # a Git generator gives it
                generators = nodes(at(raw, ("spec", "generators")))
                patterns = [str(v) for k, v in generators if "directories" in k and k[-1] == "path"]
            for pattern in patterns if counts(source) else ():
                yield from self._glob(pattern)

    def origin_of(self, manifest: Manifest) -> Hashable:
        return Spot(self._set).origin

    def read(self) -> Parsed:
        found = self._generated(Draft(self._reading.files))
        self._parameters = {each.name: parameters for each, parameters in found}
        return [each for each, _ in found]

    def edit(self, changes: Sequence[Patch], draft: Draft) -> list[LeftAlone]:
        def make(batch: Sequence[Patch]) -> None:
            wanted = [(self.manifest_of(o), o.values) for each in batch for o in each.objects]
            with draft.attempt():
                for manifest, values in wanted:
                    for path, value in values.items():
                        self._write(manifest, path, value, batch, draft)
                try:
                    after = [each for each, _ in self._generated(draft)]
                except SourceError as error:
                    raise EditError(error.cause) from None
                require_exactly([*draft.proved[self], *wanted], self.manifests, after)
            draft.proved[self] += wanted

        return in_halves(changes, make, f"{self._set.title} in {self._set.file}")

    def _write(
        self, application: Manifest, path: Path, value: Any, batch: Sequence[Patch], draft: Draft
    ) -> None:
        """Into the parameter that gives the value, or else into the template."""
        template = Spot(self._set, ("spec", "template", *path))
        text = at(self._set.manifest.raw, template.path)
        if not (isinstance(text, str) and "{{" in text):
            draft.write(template, {(): value})
            return
        if value is None:
            raise EditError(f"its template computes {dotted(path)}")
        new = traced(text, str(at(application.raw, path)), str(value))
        if new.template != text:
            draft.write(template, {(): new.template})
        for name, own in new.parameters.items():
            key, spots = tuple(name.split(".")), self._parameters[application.name].spots
            spot = next((spot for spot, values in spots if at(values, key) is not None), None)
            if not spot:
                raise EditError(f"its parameter {name} is in no list and no file")
            if user := draft.other_user(self, Spot(spot.holder).identity, batch):
                raise EditError(f"{user.label} uses {spot} too")
            draft.write(spot.below(*key), {(): own})

    def _generated(self, draft: Draft) -> list[tuple[Manifest, _Parameters]]:
        spot = Spot(self._set, ("spec",))
        spec = mapping_at(draft.read(spot))
        sets = [
            each
            for index in range(len(list_at(spec, "generators")))
            for each in self._sets(spot.below("generators", index), draft)
        ]
        template, patch = mapping_at(spec, "template"), text_at(spec, "templatePatch")
        places = [(k, v) for k, v in nodes(template) if isinstance(v, str) and "{{" in v]
        found = []
        texts = self._filled([*(text for _, text in places), patch], sets)
        for parameters, (*own, own_patch) in zip(sets, texts, strict=True):
            raw = template
            for (key, _), text in zip(places, own, strict=True):
                self._require_known(key, text)
                raw = with_value(raw, key, text)
            raw = merged(raw, *map(mapping_at, values_in(own_patch, self._set.file)))
            raw |= {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
            found.append((self._set.manifest._replace(raw=raw, written=None), parameters))
        return found

    def _require_known(self, key: Key, text: str) -> None:
        is_unknown = _ANY in text or PARAMETER.search(text)
        bears_on_it = key[:2] in (("spec", "source"), ("spec", "sources")) or key[-1] == "namespace"
        # In Helm values it may be a template for the chart, or only a cluster's own host name.
        is_a_value = {"values", "valuesObject", "value"} & set(key)
        if is_unknown and bears_on_it and not is_a_value:
            raise self._set.error(f"takes {dotted(key)} from what only Argo CD's cluster knows")

    def _filled(self, texts: Sequence[str], sets: Sequence[_Parameters]) -> list[list[str]]:
        """For each set of parameters."""
        if self._set.text("spec", "goTemplate") == "true":
            values = [each.values for each in sets]
            return rendered(texts, values, self._set.file, self._reading.options)
        return [[_substituted(text, each.values) for text in texts] for each in sets]

    def _sets(self, spot: Spot, draft: Draft, outer: Values | None = None) -> list[_Parameters]:
        """`outer` are the parameters of the first generator of a matrix."""
        generator = mapping_at(draft.read(spot))
        if "selector" in generator or any(at(each, ("template",)) for each in generator.values()):
            raise self._set.error("has a generator with a selector or a template of its own")
        if elements := list_at(generator, "list", "elements"):
            spots = (spot.below("list", "elements", index) for index in range(len(elements)))
            pairs = zip(spots, map(mapping_at, elements), strict=True)
            return [_Parameters(values, [(own, values)]) for own, values in pairs]
        if "clusters" in generator:
            values = mapping_at(generator, "clusters", "values")
            return [
                _Parameters(
                    _CLUSTER | {"values": values}, [(spot.below("clusters"), {"values": values})]
                )
            ]
        if git := mapping_at(generator, "git"):
            if self._checkout.is_at(text_at(git, "repoURL")) is False:
                raise self._set.error("generates from another repository")
            return list(self._from_git(git, draft, outer))
        if len(list_at(generator, "matrix", "generators")) == 2:
            first, second = (spot.below("matrix", "generators", index) for index in (0, 1))
            pairs_of_sets = (
                one.joined(other)
                for one in self._sets(first, draft)
                for other in self._sets(second, draft, one.values)
            )
            if (
                len(found := [*itertools.islice(pairs_of_sets, _MOST_APPLICATIONS)])
                < _MOST_APPLICATIONS
            ):
                return found
            raise self._set.error(f"generates {_MOST_APPLICATIONS:,} Applications or more")
        raise self._set.error(f"has a generator that is not read: {', '.join(map(str, generator))}")

    def _from_git(self, git: Values, draft: Draft, outer: Values | None) -> Iterator[_Parameters]:
        more = {"values": mapping_at(git, "values")}
        prefix = text_at(git, "pathParamPrefix")
        for kind in "directories", "files":
            chosen: dict[bool, set[str]] = {False: set(), True: set()}
            for each in list_at(git, kind):
                pattern = text_at(each, "path")
                if outer and "{{" in pattern:
                    [[pattern]] = self._filled([pattern], [_Parameters(outer)])
                chosen[bool(at(each, ("exclude",)))].update(self._glob(pattern))
            for path in sorted(chosen[False] - chosen[True]):
                own = self._path_parameters(os.path.relpath(path, self._checkout.root), kind)
                own = ({prefix: own} if prefix else own) | more
                if kind == "directories" and os.path.isdir(path):
                    yield _Parameters(own)
                elif kind == "files" and os.path.isfile(path):
                    yield from _of_file(path, own, draft)

    def _path_parameters(self, path: str, kind: str) -> Values:
        folder, file = os.path.split(path) if kind == "files" else (path, "")
        names = {"basename": os.path.basename(folder), "filename": file}
        names |= {f"{k}Normalized": re.sub("[^a-z0-9.-]", "-", v.lower()) for k, v in names.items()}
        if self._set.text("spec", "goTemplate") == "true":
            return {"path": {"path": folder, "segments": folder.split("/"), **names}}
        segments = {f"path[{index}]": each for index, each in enumerate(folder.split("/"))}
        return {"path": folder, **segments, **{f"path.{k}": v for k, v in names.items()}}

    def _glob(self, pattern: str) -> list[str]:
        return [] if os.pardir in pattern.split("/") else matching(self._checkout.root, pattern)


def _of_file(path: str, more: Values, draft: Draft) -> Iterator[_Parameters]:
    try:
        content = draft.read(spot := Spot(path))
    except EditError as error:
        raise SourceError(path, str(error)) from None
    items = content if isinstance(content, list) else [content]
    for index, values in enumerate(map(mapping_at, items)):
        own = spot.below(index) if items is content else spot
        yield _Parameters(values | more, [(own, values)])


def _substituted(text: str, values: Values) -> str:
    """Without goTemplate, a name is the path of a value, with dots."""
    flat: dict[str, Any] = {".".join(map(str, key)): key for key, _ in nodes(values)}
    return PARAMETER.sub(lambda m: text_at(values, *flat[m[1]]) if m[1] in flat else m[0], text)
