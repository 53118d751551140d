"""The pipeline without its sampling thread, on a clock that the test drives."""

from tests.support.daemon import Scrape
from throttlewatch.cgroup.kernel import Kernel
from throttlewatch.cgroup.mounts import find_mounts
from throttlewatch.daemon.web.encoder import Encoder
from throttlewatch.demand.policy import Policy
from throttlewatch.kube.loglinks import LogLinks
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.kube.names import Names
from throttlewatch.kube.node import parse_node
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.runtime.loops import Supervisor


def scrape(monitor, more=b"", labels=()):
    """Through the encoder that the daemon uses."""
    return Scrape((b"".join(Encoder((), labels).encode(monitor.snapshot(), False)) + more).decode())


class Pipeline:
    def __init__(
        self, root, pods=None, links=None, policy=None, unix_time=2e9, node=None, **options
    ):
        self.kernel = Kernel(find_mounts(str(root)), Supervisor(), slow_interval=600, **options)
        self.monitor = Monitor(policy or Policy())
        self.links = LogLinks(str(links or root))
        self.pods = None
        self.node = node and parse_node(node)
        self.stale = False
        self.now = 1000.0
        self._epoch = unix_time - self.now
        if pods is not None:
            self.set_pods(*pods)

    def set_pods(self, *pods):
        self.pods = tuple(map(parse_pod, pods))

    def step(self, seconds=1.0):
        self.now += seconds
        self.links.refresh()
        found = self.kernel.sample().cgroups
        for reader in self.kernel._slow:
            reader.wait(10)
            reader.read_soon(found)
            reader.wait(10)
        frame = self.kernel.sample()._replace(time=self.now, unix_time=self._epoch + self.now)
        self.monitor.observe(frame, Names(self.pods, self.links.links, self.node, self.stale))
        return scrape(self.monitor)

    def close(self):
        self.kernel.close()
