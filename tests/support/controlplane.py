"""A real scheduler and controller-manager beside the API server. A thread plays the kubelets."""

import threading

from tests.support.cluster import Cluster
from tests.support.programs import Program, need


class ControlPlane(Cluster):
    def __enter__(self):
        super().__enter__()
        try:
            self._start_controllers()
        except BaseException:
            self.stack.close()
            raise
        return self

    def _start_controllers(self):
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        controllers = "deployment,replicaset,statefulset,disruption,resourcequota,nodelifecycle"
        programs = {
            "kube-scheduler": [],
            "kube-controller-manager": [
                f"--controllers={controllers}",
                "--node-monitor-grace-period=1h",
            ],
        }
        for name, options in programs.items():
            program = Program([need(name), *common, *options], self.directory / f"{name}.log")
            self.stack.enter_context(program)
        stop = threading.Event()
        thread = threading.Thread(target=self._play_kubelets, args=(stop,))
        thread.start()
        self.stack.callback(thread.join)
        self.stack.callback(stop.set)

    def _play_kubelets(self, stop):
        """A placed pod runs at once, and is ready unless its image is `broken`."""
        while not stop.wait(0.25):
            for pod in self.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName!=")["items"]:
                path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
                if "deletionTimestamp" in pod["metadata"]:
                    self._send("DELETE", f"{path}?gracePeriodSeconds=0")
                elif pod["status"]["phase"] == "Pending":
                    ready = pod["spec"]["containers"][0]["image"] != "broken"
                    conditions = [{"type": "Ready", "status": str(ready)}]
                    self._send(
                        "PATCH",
                        f"{path}/status",
                        {"status": {"phase": "Running", "conditions": conditions}},
                    )
