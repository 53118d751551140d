"""A real etcd and kube-apiserver on loopback. There is no kubelet, so tests set pods' status."""

import contextlib
import json
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request

from tests.support.programs import Program, free_port, need


def make_certificate(directory, name="server"):
    """Self-signed for 127.0.0.1, so the certificate is its own CA."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    command = [need("openssl"), *options.split(), *names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def write_kubeconfig(path, server, user, ca=None):
    cluster = {"server": server} | ({"certificate-authority": str(ca)} if ca else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(config))
    return path


class Cluster:
    def __init__(self, directory, *apiserver_options):
        self.directory = directory
        self.certificate, self.key = make_certificate(directory)
        self._token = secrets.token_hex(16)
        port, etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = self.kubeconfig_for("admin", {"token": self._token})
        (directory / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self.etcd = Program(
            [
                need("etcd"),
                f"--data-dir={directory}/etcd",
                "--unsafe-no-fsync",
                f"--listen-client-urls={etcd}",
                f"--advertise-client-urls={etcd}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            ],
            directory / "etcd.log",
        )
        self.apiserver = Program(
            [
                need("kube-apiserver"),
                f"--etcd-servers={etcd}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--secure-port={port}",
                f"--tls-cert-file={self.certificate}",
                f"--tls-private-key-file={self.key}",
                f"--token-auth-file={directory}/tokens.csv",
                f"--service-account-key-file={self.certificate}",
                f"--service-account-signing-key-file={self.key}",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--authorization-mode=RBAC",
                "--disable-admission-plugins=ServiceAccount",
                *apiserver_options,
            ],
            directory / "apiserver.log",
        )
        self.apiserver.ready = lambda: self._send("GET", "/readyz")[0] == 200
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(
                context=ssl.create_default_context(cafile=self.certificate)
            ),
        )

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.etcd)
            stack.enter_context(self.apiserver)
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def kubeconfig_for(self, name, user):
        return write_kubeconfig(self.directory / f"{name}.conf", self.url, user, self.certificate)

    def request(self, method, path, body=None):
        status, reply = self._send(method, path, body)
        assert status < 300, reply
        return json.loads(reply)

    def _send(self, method, path, body=None):
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{kind}"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with self._opener.open(request, timeout=30) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()

    def kubectl(self, *arguments, stdin=None, check=True):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/cache"]
        command = [need("kubectl"), *options, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert not (check and result.returncode), result.stderr
        return result.stdout if check else result

    def namespace(self, name):
        self._send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def create_pod(self, pod):
        """Create it with its status, and return the UID that the server chose."""
        metadata = {key: value for key, value in pod["metadata"].items() if key != "uid"}
        self.namespace(metadata["namespace"])
        pods = f"/api/v1/namespaces/{metadata['namespace']}/pods"
        created = self.request("POST", pods, {**pod, "metadata": metadata})
        self.request("PATCH", f"{pods}/{metadata['name']}/status", {"status": pod["status"]})
        return created["metadata"]["uid"]
