"""A real scheduler and controller-manager beside the API server. A thread plays the kubelets."""

import contextlib
import json
import os
import threading

import urllib3

from tests.support.cluster import Cluster
from tests.support.programs import Program, need

_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,disruption,resourcequota,nodelifecycle"
_RARE_GC = os.environ | {"GOGC": "400"}  # memory is less scarce here than CPU


class ControlPlane(Cluster):
    def __init__(self, directory):
        super().__init__(directory, "--enable-priority-and-fairness=false")
        self.etcd.env = self.apiserver.env = _RARE_GC
        # Connections are kept, because a TLS handshake costs more than most requests.
        self._pool = urllib3.connection_from_url(
            self.url, ca_certs=str(self.certificate), maxsize=64, retries=False
        )

    def __enter__(self):
        super().__enter__()
        try:
            self.stack.callback(self._pool.close)
            self._start_controllers()
            self.watch("/api/v1/pods", self._play_kubelet, fieldSelector="spec.nodeName!=")
        except BaseException:
            self.stack.close()
            raise
        return self

    def send(self, method, path, body=None):
        """The status and the decoded reply, also of a refusal."""
        status, reply = self._send(method, path, body)
        return status, json.loads(reply)

    def watch(self, path, handle, **query):
        """Call `handle(type, object)` in a thread for each change, until the plane stops."""
        stop, streams = threading.Event(), []

        def follow():
            while not stop.is_set():
                fields = {"watch": "1", "resourceVersion": "0", **query}
                stream = self._open("GET", path, fields=fields, timeout=None, preload_content=False)
                streams[:] = [stream]
                with stream, contextlib.suppress(ConnectionError, urllib3.exceptions.HTTPError):
                    assert stream.status == 200, stream.data
                    for line in () if stop.is_set() else stream:
                        event = json.loads(line)
                        assert event["type"] != "ERROR", event
                        query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                        handle(event["type"], event["object"])

        def end():
            stop.set()
            for stream in streams:
                with contextlib.suppress(OSError, ValueError, RuntimeError):  # it has just ended
                    stream.shutdown()
            thread.join()

        thread = threading.Thread(target=follow)
        thread.start()
        self.stack.callback(end)

    def _open(self, method, path, **more):
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{kind}"}
        return self._pool.request(method, path, headers=headers, **more)

    def _send(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        try:
            reply = self._open(method, path, body=data, timeout=60)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(error) from error
        return reply.status, reply.data

    def _start_controllers(self):
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        common += ["--kube-api-qps=500", "--kube-api-burst=500"]
        programs = {
            "kube-scheduler": [],
            "kube-controller-manager": [
                f"--controllers={_CONTROLLERS}",
                "--node-monitor-grace-period=1h",
            ],
        }
        for name, options in programs.items():
            command, log = [need(name), *common, *options], self.directory / f"{name}.log"
            self.stack.enter_context(Program(command, log, _RARE_GC))

    def _play_kubelet(self, change, pod):
        """A placed pod runs at once, and is ready unless its image is `broken`."""
        if change == "DELETED":
            return
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
        # A StatefulSet's next pod has the same name.
        same = {"uid": pod["metadata"]["uid"]}
        if "deletionTimestamp" in pod["metadata"]:
            self._send("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": same})
        elif pod["status"]["phase"] == "Pending":
            ready = pod["spec"]["containers"][0]["image"] != "broken"
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
            self._send("PATCH", f"{path}/status", {"metadata": same, "status": status})
