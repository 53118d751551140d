"""What a container's spec says of its runtime. The rest of its environment may be secret."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_JVM_HEAP = re.compile(r"-(?:Xm[xs]|XX:(?:Max|Initial)HeapSize=)([0-9]{1,15})([kmgt]?)\b", re.I)
_JVM_SHARE = re.compile(r"-XX:(?:Max|Initial)RAMPercentage=([0-9]{1,3}(?:\.[0-9]+)?)")
_JVM_CPUS = re.compile(r"-XX:ActiveProcessorCount=([0-9]{1,4})\b")
_NODE_HEAP = re.compile(r"--max[-_]old[-_]space[-_]size[= ]([0-9]{1,9})\b")  # MiB
_GO_HEAP = re.compile(r"\bGOMEMLIMIT=[\"']?([0-9]{1,15})(?:([KMGT])i)?B?\b")
_GO_THREADS = re.compile(r"\bGOMAXPROCS=[\"']?([0-9]{1,4})\b")
_REFERENCE = re.compile(r"\$[({]?(\w+)[)}]?")
_LONGEST_REFERENCED = 64  # characters; a size is far shorter
_SIZED_BY_LIMIT = re.compile(r"jdk|jre|java|temurin|corretto|tomcat|spring|dotnet|aspnet", re.I)
_RUNTIME_VARIABLES = ("JAVA_", "JDK_JAVA_", "JVM_", "DOTNET_", "GOMEMLIMIT")


class Setting(NamedTuple):
    """A number, and how the spec writes it."""

    value: float
    text: str


class Runtime(NamedTuple):
    """The settings that requests and limits must not contradict."""

    heap: Setting | None = None  # bytes
    heap_share: Setting | None = None  # of the memory limit
    go_threads: Setting | None = None
    jvm_cpus: Setting | None = None
    has_fixed_size: bool = False  # its number of threads does not follow its limit
    is_sized_by_limit: bool = False  # a JVM, .NET or Go, as far as the spec shows
    variables: tuple[tuple[str, str], ...] = ()  # each with its source, such as limits.cpu

    def variable_from(self, source: str) -> str | None:
        return next((name for name, its in self.variables if its == source), None)


def runtime_of(container: Mapping[str, Any]) -> Runtime:
    env = {str(e.get("name")): e for e in _items(container, "env") if isinstance(e, dict)}
    values = {name: str(each.get("value", "")) for name, each in env.items()}
    command = [*map(str, _items(container, "command"))]
    words = [*map("=".join, values.items()), *command, *map(str, _items(container, "args"))]
    text = _REFERENCE.sub(lambda m: values.get(m[1], "")[:_LONGEST_REFERENCED], " ".join(words))
    variables = tuple(_from_resources(env))
    shares = [Setting(float(m[1]) / 100, m[0]) for m in _JVM_SHARE.finditer(text)]
    shares += [Setting(1, name) for name, source in variables if source == "limits.memory"]
    go_threads, jvm_cpus = _count(_GO_THREADS, text), _count(_JVM_CPUS, text)
    follows = any(source == "limits.cpu" for _, source in variables)
    counted = go_threads or jvm_cpus or env.keys() & {"GOMAXPROCS", "DOTNET_PROCESSOR_COUNT"}
    program = " ".join([str(container.get("image")), *command[:1]])
    named = any(name.startswith(_RUNTIME_VARIABLES) for name in env)
    return Runtime(
        heap=max(_heaps(text), default=None),
        heap_share=max(shares, default=None),
        go_threads=go_threads,
        jvm_cpus=jvm_cpus,
        has_fixed_size=bool(counted) and not follows,
        is_sized_by_limit=follows or named or bool(_SIZED_BY_LIMIT.search(program)),
        variables=variables,
    )


def _items(container: Mapping[str, Any], key: str) -> list[Any]:
    found = container.get(key)
    return found if isinstance(found, list) else []


def _from_resources(env: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    for name, each in env.items():
        source = each.get("valueFrom")
        reference = source.get("resourceFieldRef") if isinstance(source, dict) else None
        if isinstance(reference, dict):
            yield name, str(reference.get("resource"))


def _heaps(text: str) -> Iterator[Setting]:
    for found in (*_JVM_HEAP.finditer(text), *_GO_HEAP.finditer(text)):
        unit = 1024 ** " kmgt".index((found[2] or " ").lower())
        yield Setting(int(found[1]) * unit, found[0])
    for found in _NODE_HEAP.finditer(text):
        yield Setting(int(found[1]) * 2**20, found[0])


def _count(pattern: re.Pattern[str], text: str) -> Setting | None:
    """Which of several wins depends on the runtime, so the highest is taken."""
    found = (Setting(int(each[1]), each[0]) for each in pattern.finditer(text))
    return max((each for each in found if each.value), default=None)
