"""What kube-apiserver cannot be: an OIDC issuer, an HTTPS proxy, a gateway that takes passwords."""

import base64
import contextlib
import http.server
import json
import secrets
import select
import socket
import threading
import time
from urllib.parse import parse_qsl

from tests.logins.certificates import openssl

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Front(http.server.ThreadingHTTPServer):
    def __init__(self, signing_key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.signing_key = signing_key
        self.refresh_tokens = set()
        self.tunnels = []

    def start(self, tls=None):
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def id_token(self, name, seconds=3600):
        claims = {"iss": f"https://{self.address}", "aud": "kubernetes", "sub": name}
        parts = {"alg": "RS256"}, claims | {"exp": int(time.time() + seconds)}
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        signature = openssl("dgst", "-sha256", "-sign", self.signing_key, stdin=signed.encode())
        return f"{signed}.{_encoded(signature)}"

    def refresh_token(self):
        """It is good once."""
        self.refresh_tokens.add(token := secrets.token_hex(8))
        return token


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, document, status=200):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url = f"https://{self.server.address}"
        if self.path == "/keys":
            modulus = openssl("rsa", "-in", self.server.signing_key, "-noout", "-modulus")
            number = _encoded(bytes.fromhex(modulus.decode().partition("=")[2]))
            self.answer({"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": number}]})
        else:
            self.answer(
                {"issuer": url, "jwks_uri": f"{url}/keys", "token_endpoint": f"{url}/token"}
            )

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/token":
            return self.refresh(dict(parse_qsl(body.decode())))
        kind, _, value = self.headers.get("Authorization", "nobody").partition(" ")
        name = base64.b64decode(value).decode() if kind == "Basic" else kind
        user = {"username": name + self.path.removesuffix(REVIEWS)}
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        return self.answer(review | {"status": {"userInfo": user}}, 201)

    def refresh(self, form):
        if form.get("client_secret") != "hunter2":
            return self.answer({"error": "invalid_client"}, 401)
        if form["refresh_token"] not in self.server.refresh_tokens:
            return self.answer({"error": "invalid_grant"}, 400)
        self.server.refresh_tokens.remove(form["refresh_token"])
        tokens = {"access_token": "unused", "refresh_token": self.server.refresh_token()}
        return self.answer(tokens | {"id_token": self.server.id_token("refreshed")})

    def do_CONNECT(self):
        self.server.tunnels.append(dict(self.headers))
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)
