import pytest

from throttlewatch.resources.runtimes import runtime_of

MIB = 2**20


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    ("container", "mib"),
    [
        (env(JAVA_OPTS="-Xms1G -Xmx2g"), 2048),
        (env(ES_JAVA_OPTS="-Xms524288k"), 512),
        (env(JDK_JAVA_OPTIONS="-XX:MaxHeapSize=1073741824"), 1024),
        (env(HEAP="640m") | {"args": ["-Xmx$(HEAP)"]}, 640),
        (env(HEAP="640m") | {"command": ["sh", "-c", "exec java -Xmx${HEAP} -jar a.jar"]}, 640),
        (env(NODE_OPTIONS="--max_old_space_size=300"), 300),
        (env(GOMEMLIMIT="900MiB"), 900),
        (env(GOMEMLIMIT=104857600), 100),
        (env(GOMEMLIMIT="off", SIZE="-Xmxlarge"), None),
        ({"env": "nonsense", "args": None}, None),
    ],
)
def test_the_largest_fixed_heap_is_found(container, mib):
    heap = runtime_of(container).heap

    assert (heap and heap.value / MIB) == mib


def test_nothing_else_of_the_environment_is_kept():
    runtime = runtime_of(env(JAVA_OPTS="-Dpassword=hunter2 -Xmx1g", TOKEN="secret"))

    assert runtime.heap.text == "-Xmx1g"
    assert "hunter2" not in repr(runtime)
    assert "secret" not in repr(runtime)
