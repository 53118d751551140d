"""A small manifest is answered or refused after a bounded number of steps."""

import tracemalloc

from tests.audit.costly import many
from tests.support.inventory import read_manifests
from tests.support.manifests import as_list, container, running


def test_a_replica_in_a_file_keeps_little_memory(tmp_path):
    def replica(name):
        app = container(env=many(20, lambda name: {"name": name, "value": "1"}))
        made = running(name, "a", containers=[app], volumes=[{"name": f"token-{name}"}])
        made["metadata"]["annotations"] = {"cni/address": name * 100}
        return made

    (tmp_path / "all.json").write_text(as_list(*many(500, replica)))
    tracemalloc.start()
    try:
        inventory = read_manifests([str(tmp_path)], "shop")
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert len(inventory.pods) == 500
    assert kept < 500 * 2500
