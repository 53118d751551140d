"""A real API server that takes every kind of login, real proxies, and a user's home directory."""

import base64
import contextlib
import functools
import json
import shlex
import socket
import ssl
import subprocess

from tests.logins.certificates import AUTHORITY, NO_IDENTIFIERS, issue
from tests.logins.front import Front
from tests.support.cluster import Cluster
from tests.support.daemon import clean_environment
from tests.support.programs import Program, free_port, need

V1 = "client.authentication.k8s.io/v1"
PROXY_VARIABLES = [
    name for each in ("http", "https", "no") for name in (f"{each}_proxy", f"{each.upper()}_PROXY")
]
_AUDIT = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"} | {
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def token_of(name):
    return f"hunter2-{name}"


class Lab:
    def __init__(self, directory, stack):
        self.directory, self._stack = directory, stack
        self.ca = issue(directory, "ca", *AUTHORITY)
        self.old_ca = issue(directory, "old-ca", *AUTHORITY, *NO_IDENTIFIERS)
        self.middle_ca = issue(directory, "middle-ca", *AUTHORITY, by=self.ca)
        self.carol = issue(directory, "carol", by=self.ca, subject="/CN=carol/O=sre")
        self.dave = issue(directory, "dave", by=self.ca, rsa_bits=1024)
        self.stranger = issue(directory, "stranger")
        self.front = stack.enter_context(Front(issue(directory, "oidc", rsa_bits=2048).key))
        self.plain_front = stack.enter_context(Front().start())
        self.cluster = Cluster(directory, *self._apiserver_options())
        self.port = int(self.cluster.url.rpartition(":")[2])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.cluster.certificate, self.cluster.key)
        self.front.start(tls)
        with (directory / "tokens.csv").open("a") as tokens:
            for name, group in ("alice", "sre"), ("bob", "sre"), ("root", "system:masters"):
                print(token_of(name), name, name, group, sep=",", file=tokens)
        stack.enter_context(self.cluster)
        kubectl, everyone = self.cluster.kubectl, "--group=system:authenticated"
        kubectl("create", "role", "forward", "--verb=get,create", "--resource=pods/portforward")
        kubectl("create", "rolebinding", "forward", "--role=forward", everyone)

    def _apiserver_options(self):
        directory = self.directory

        def serving(name, *extensions, **more):
            pair = issue(directory, name, *extensions, **more)
            return f"--tls-sni-cert-key={pair.certificate},{pair.key}:{name}"

        def named(name, *extensions, **more):
            return serving(name, f"subjectAltName=DNS:{name}", *extensions, **more)

        (directory / "audit.json").write_text(json.dumps(_AUDIT))
        return [
            f"--client-ca-file={self.ca.certificate}",
            f"--audit-policy-file={directory}/audit.json",
            f"--audit-log-path={directory}/audit.log",
            f"--oidc-issuer-url=https://{self.front.address}",
            f"--oidc-ca-file={directory}/server.crt",
            "--oidc-client-id=kubernetes",
            "--oidc-username-prefix=oidc:",
            named("api.test", by=self.ca),
            named("old.test", *NO_IDENTIFIERS, by=self.old_ca),
            named("middle.test", by=self.middle_ca),
            named("rsa1024.test", by=self.ca, rsa_bits=1024),
            serving("common-name.test", by=self.ca),
            serving(
                "misnamed.test", "subjectAltName=DNS:other.test", *NO_IDENTIFIERS, by=self.old_ca
            ),
        ]

    @functools.cached_property
    def http_proxy(self):
        port, config = free_port(), self.directory / "tinyproxy.conf"
        config.write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth me hunter2\n")
        self._start_proxy(port, need("tinyproxy"), "-d", "-c", config)
        return f"http://me:hunter2@127.0.0.1:{port}"

    @functools.cached_property
    def socks_proxy(self):
        port, login = free_port(), ("-u", "me", "-P", "hunter2:@")
        self._start_proxy(port, need("microsocks"), "-i", "127.0.0.1", "-p", port, *login)
        return f"socks5://me:hunter2%3A%40@127.0.0.1:{port}"

    def _start_proxy(self, port, *command):
        proxy = Program(command, self.directory / f"proxy-{port}.log")
        proxy.ready = lambda: not socket.create_connection(("127.0.0.1", port)).close()
        self._stack.enter_context(proxy)

    def proxied(self):
        """How many connections the proxies have passed on."""
        logs = "".join(path.read_text() for path in self.directory.glob("proxy-*.log"))
        made = logs.count("Established connection") + logs.count("connected to")
        return made + len(self.front.tunnels)

    def audited(self, part):
        """The users of the requests with this in their URL."""
        lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if part in line)
        return [event.get("impersonatedUser") or event["user"] for event in events]


class Home:
    """One user's files and environment."""

    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory
        self.path = directory / ".kube/config"
        self.path.parent.mkdir(parents=True)
        self.env = {"HOME": str(directory), "KUBECONFIG": ""} | dict.fromkeys(PROXY_VARIABLES, "")
        self.context = None

    def document(self, user=None, cluster=None):
        """Alice at the lab's server, unless told otherwise."""
        usual = {
            "server": self.lab.cluster.url,
            "certificate-authority": str(self.lab.cluster.certificate),
        }
        user = {"token": token_of("alice")} if user is None else user
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": usual | (cluster or {})}],
            "users": [{"name": "test", "user": user}],
        }

    def write(self, user=None, cluster=None, **env):
        self.file("config", self.document(user, cluster))
        self.env |= env

    def file(self, name, content, encoding="utf-8"):
        """Beside the kubeconfig. Returns the name, which is thus a path relative to it."""
        path = self.path.parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return name

    def merge(self, files):
        for name, content in files.items():
            if content is not None:
                self.file(name, content)
        self.env["KUBECONFIG"] = ":".join(str(self.path.parent / name) for name in files)

    def plugin(self, script, **fields):
        """A user whose login plugin is this shell script."""
        path = self.path.parent / self.file("bin/login", f"#!/bin/sh\n{script}\n")
        path.chmod(0o700)
        usual = {"apiVersion": V1, "command": str(path), "interactiveMode": "IfAvailable"}
        return {"exec": usual | fields}

    def oidc(self, **config):
        usual = {
            "idp-issuer-url": f"https://{self.lab.front.address}",
            "idp-certificate-authority": str(self.lab.cluster.certificate),
            "client-id": "kubernetes",
            "client-secret": "hunter2",
        }
        config = {key.replace("_", "-"): value for key, value in config.items()}
        return {"auth-provider": {"name": "oidc", "config": usual | config}}

    def kubectl_identity(self):
        """The user that kubectl is, or its error as text."""
        context = [f"--context={self.context}"] if self.context else []
        result = subprocess.run(
            [need("kubectl"), *context, "auth", "whoami", "-o", "json"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=clean_environment(**self.env),
            timeout=60,
        )
        return (
            result.stderr if result.returncode else json.loads(result.stdout)["status"]["userInfo"]
        )

    def enter(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def printing(name=None, version=V1, **status):
    """A plugin's line that prints a credential."""
    status |= {"token": token_of(name)} if name else {}
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    return f"printf %s {shlex.quote(json.dumps(reply))}"


def printing_certificate(pair, key=None, **status):
    data = {"clientCertificateData": pair.certificate, "clientKeyData": key or pair.key}
    return printing(**{name: path.read_text() for name, path in data.items()}, **status)


@contextlib.contextmanager
def running_lab(directory):
    with contextlib.ExitStack() as stack:
        yield Lab(directory, stack)
