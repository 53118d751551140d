"""Charts from a Helm repository and from an OCI registry, both with a login, by the real helm."""

import base64
import contextlib
import functools
import http.server
import shutil
import threading

import pytest

from tests.gitops import deployed, layers
from tests.gitops.deployed import tool
from tests.support.programs import Program, free_port, get, need

USER, PASSWORD = "reader", "for-this-test"
HASHED = "$2b$04$ZcEGeaW4uoNzeXj.sjTHX.WgKj7Umem2CCSkMGN4Vh4GC8oP06OeO"  # by bcrypt
LOGIN = f"--username={USER}", f"--password={PASSWORD}"


def history():
    fleet = deployed.Fleet()
    fleet.workload("shop", "web", deployed.app())
    return fleet


class Charts(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        expected = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.headers.get("Authorization") == f"Basic {expected}":
            super().do_GET()
        else:
            self.send_error(401)

    def log_message(self, *_):
        pass


@pytest.fixture
def packages(tmp_path):
    """The files pin the older version. The newer one has another limit."""
    folder = tmp_path / "packages"
    for version, limit in ("1.0.0", "200m"), ("1.1.0", "300m"):
        deployed.checkout(folder, layers.chart("web", layers.SIZES | {"limit": limit}, version))
        tool("helm", "package", "web", cwd=folder)
    return folder


@pytest.fixture
def repository(packages):
    tool("helm", "repo", "index", ".", cwd=packages)
    handler = functools.partial(Charts, directory=packages)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            tool("helm", "repo", "add", "ours", server.url, *LOGIN, cwd=packages)
            server.asked.clear()
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def registry(packages, tmp_path):
    host = f"127.0.0.1:{free_port()}"
    settings = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "blobs")}},
        "http": {"addr": host},
        "auth": {"htpasswd": {"realm": "charts", "path": str(tmp_path / "registry/users")}},
    }
    home = deployed.checkout(
        tmp_path / "registry", {"config.yml": settings, "users": f"{USER}:{HASHED}"}
    )
    program = Program([need("docker-registry"), "serve", home / "config.yml"], home / "log")
    program.ready = lambda: get(f"http://{host}/v2/")[0] == 401
    with contextlib.ExitStack() as stack:
        stack.enter_context(program)
        tool("helm", "registry", "login", host, "--plain-http", *LOGIN, cwd=packages)
        for each in packages.glob("*.tgz"):
            tool("helm", "push", each, f"oci://{host}/charts", "--plain-http", cwd=packages)
        yield host


def from_a_repository(url):
    own = {
        "chart": "web",
        "version": "1.0.0",
        "sourceRef": {"kind": "HelmRepository", "name": "charts"},
    }
    release = layers.helm_release("shop", chart={"spec": own})
    return {"web.yaml": [release, layers.flux_source("HelmRepository", "shop", url=url)]}


def assert_it_deploys(planned, repo, packages, values="web.yaml#spec.values"):
    tool("tar", "-xf", packages / "web-1.0.0.tgz", cwd=repo)
    rendered = deployed.helm(repo, "web", "web", [deployed.lookup(repo, values)])
    assert deployed.sizes(rendered) == deployed.planned_sizes(planned, None) == (0.176, 0.7, 40)


def test_nothing_is_fetched_without_pull_and_the_option_is_named(server, repository, tmp_path):
    repo = deployed.checkout(tmp_path / "repo", from_a_repository(repository.url))

    plan, changed = deployed.plan(server, repo, "shop")

    assert (changed, repository.asked) == ([], [])
    assert "--pull" in deployed.reasons(plan)[0]


def test_the_pinned_version_is_pulled_once(server, repository, packages, tmp_path):
    files = from_a_repository(repository.url)
    repo = deployed.checkout(tmp_path / "repo", files)

    plan, _ = deployed.plan(server, repo, "shop", "--pull")

    assert_it_deploys(plan, repo, packages)
    assert repository.asked == ["/index.yaml", "/web-1.0.0.tgz"]
    again = deployed.checkout(tmp_path / "again", files)
    assert deployed.plan(server, again, "shop")[1] == ["web.yaml"]
    assert len(repository.asked) == 2


def test_what_helm_has_fetched_for_the_user_is_used(server, repository, packages, tmp_path):
    tool("helm", "template", "ours/web", "--version=1.0.0", cwd=packages)
    repository.asked.clear()
    repo = deployed.checkout(tmp_path / "repo", from_a_repository(repository.url))

    plan, _ = deployed.plan(server, repo, "shop")

    assert_it_deploys(plan, repo, packages)
    assert repository.asked == []


def test_an_umbrella_charts_dependency_is_pulled_beside_the_files(server, repository, tmp_path):
    needs = [{"name": "web", "version": "1.x", "repository": repository.url}]
    files = {
        "all/Chart.yaml": {
            "apiVersion": "v2",
            "name": "all",
            "version": "1.0.0",
            "dependencies": needs,
        },
        "all/Chart.lock": {"dependencies": [needs[0] | {"version": "1.0.0"}]},
        "app.yaml": layers.application("shop", path="all"),
    }
    repo = deployed.checkout(tmp_path / "repo", files)

    _, changed = deployed.plan(server, repo, "shop", "--pull")

    assert changed == ["all/values.yaml"]
    assert deployed.lookup(repo, "all/values.yaml#web.resources.limits.cpu") == "700m"


def test_a_chart_is_pulled_from_a_registry_by_helms_login(server, registry, packages, tmp_path):
    where = {"url": f"oci://{registry}/charts/web", "ref": {"tag": "1.0.0"}, "insecure": True}
    release = layers.helm_release("shop", chartRef={"kind": "OCIRepository", "name": "charts"})
    files = {"web.yaml": [release, layers.flux_source("OCIRepository", "shop", **where)]}
    repo = deployed.checkout(tmp_path / "repo", files)

    plan, _ = deployed.plan(server, repo, "shop", "--pull")

    assert_it_deploys(plan, repo, packages)
    shutil.rmtree(tmp_path / "helm")
    refused, changed = deployed.plan(
        server, deployed.checkout(tmp_path / "again", files), "shop", "--pull"
    )
    assert changed == []
    assert "web 1.0.0 cannot be pulled" in deployed.reasons(refused)[0]


def test_helmfile_fetches_nothing_by_itself(server, registry, tmp_path):
    need("helmfile")
    source = {"name": "ours", "url": f"{registry}/charts", "oci": True, "plainHttp": True}
    release = {"name": "web", "namespace": "shop", "chart": "ours/web", "version": "1.0.0"}
    files = {"helmfile.yaml": {"repositories": [source], "releases": [release]}}
    repo = deployed.checkout(tmp_path / "repo", files)
    requests = (tmp_path / "registry/log").read_text()

    assert deployed.plan(server, repo, "shop")[1] == []
    assert (tmp_path / "registry/log").read_text() == requests
    assert deployed.plan(server, repo, "shop", "--pull")[1] == ["helmfile.yaml"]
