"""Each link is broken in turn. `doctor` names it and no other, and its fix mends it."""

import contextlib
import json
import re
import shutil
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
import yaml

from tests.doctor.site import REGISTRY, site_in
from tests.support.daemon import run
from tests.support.operator import API, stock_prometheus
from tests.support.programs import ROOT, eventually, free_port
from tests.support.prometheus import Prometheus

UPGRADE = "helm upgrade throttlewatch deploy/helm/throttlewatch -n throttlewatch"
SET = f"{UPGRADE} --reset-then-reuse-values --set"
OURS = "kubectl -n throttlewatch"
REPLACE_PODS = f"{OURS} delete pods --all"


def patch_the_stack(**spec):
    patch = json.dumps({"spec": spec})
    return f"kubectl -n monitoring patch prometheus kps --type=merge -p '{patch}'"


class Fault(NamedTuple):
    link: str
    says: str
    script: str
    afterwards: str = ""  # puts back what the fix has no reason to


FAULTS = {
    "pod-security": Fault(
        "pod-security",
        "host mounts",
        "kubectl label --overwrite ns throttlewatch pod-security.kubernetes.io/enforce=baseline"
        f"; {REPLACE_PODS}",
    ),
    "bad-upgrade": Fault("image", "goes back", f"{SET} image.registry=typo.example.com"),
    "never-pushed": Fault("image", "builds", f"{SET} image.registry=; {REPLACE_PODS}"),
    "priority-class": Fault("pods", "PriorityClass", f"{SET} priorityClassName=none"),
    "node-selector": Fault("nodes", "node-2", f"{SET} nodeSelector.pool=node-1"),
    "cgroup-mount": Fault(
        "cgroups", "does not see", f"{SET} hostPaths.cgroup=/sys/fs/cgroup/system.slice"
    ),
    "no-permission": Fault(
        "names",
        "cannot watch pods",
        f"kubectl delete clusterrolebinding throttlewatch; {REPLACE_PODS}",
    ),
    "on-delete": Fault(
        "versions",
        "another image",
        f"{SET} updateStrategy.type=OnDelete,image.tag=next",
        f"{SET} updateStrategy.type=RollingUpdate",
    ),
    "no-monitor": Fault("monitor", "no PodMonitor", f"{SET} prometheus.podMonitor.enabled=false"),
    "other-release": Fault(
        "monitor",
        "release=kps",
        f"{UPGRADE} --set image.registry={REGISTRY},commonLabels.release=other",
    ),
    "namespace-not-selected": Fault(
        "monitor",
        "does not look",
        patch_the_stack(podMonitorNamespaceSelector={"matchLabels": {"watched": "yes"}}),
    ),
    "wrong-address": Fault(
        "targets",
        "cannot scrape",
        f"{SET}-json 'prometheus.podMonitor.relabelings="
        """[{"targetLabel":"__address__","replacement":"127.0.0.1:1"}]'""",
    ),
    "series-dropped": Fault(
        "labels",
        "are dropped",
        f"{SET}-json 'prometheus.podMonitor.metricRelabelings="
        """[{"action":"drop","sourceLabels":["__name__"],"regex":".*_ratio"}]'""",
    ),
    "namespace-renamed": Fault(
        "labels",
        "exported_namespace",
        patch_the_stack(overrideHonorLabels=True, enforcedNamespaceLabel="namespace"),
        patch_the_stack(overrideHonorLabels=None, enforcedNamespaceLabel=None)
        + f"; {SET} prometheusRule.namespaceLabel=namespace",
    ),
    "short-retention": Fault("history", "keeps 1d", patch_the_stack(retention="24h")),
    "no-rules": Fault("rules", "no PrometheusRule", f"{SET} prometheusRule.enabled=false"),
    "rules-not-selected": Fault(
        "rules", "release=kps", f"{SET} prometheusRule.additionalLabels.release=x"
    ),
    "no-alertmanager": Fault("alertmanager", "no Alertmanager", patch_the_stack(alerting=None)),
    "push-to-nowhere": Fault(
        "alertmanager",
        "127.0.0.1:1 fail",
        f'{SET} alerting.mode=push --set "alertmanager.urls={{$ALERTMANAGER,http://127.0.0.1:1}}"',
        f"{SET} alerting.mode=rules --set-json 'alertmanager.urls=[]'",
    ),
    "no-dashboards": Fault("dashboards", "no ConfigMap", f"{SET} dashboards.enabled=false"),
    "dashboard-label": Fault("dashboards", "grafana_dashboard=1", f"{SET} dashboards.label=boards"),
}


def failed(checks):
    return [name for name, each in checks.items() if each["status"] == "failed"]


def is_healthy(checks):
    return all(each["status"] == "ok" for each in checks.values())


def readme_commands():
    text = (ROOT / "README.md").read_text()
    [block] = (b for b in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if "helm install" in b)
    return "\n".join(line for line in block.splitlines() if not line.startswith("throttlewatch "))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Gives the site. It builds another after a test that left it broken, which would fail all."""
    with contextlib.ExitStack() as stack:
        sites = []

        def working_site():
            if not sites or sites[-1].is_broken:
                stack.close()
                sites.append(stack.enter_context(site_in(tmp_path_factory.mktemp("site"))))
                sites[-1].notes = sites[-1].paste(readme_commands())
            return sites[-1]

        yield working_site


@pytest.fixture
def site(installed, request):
    site, failures = installed(), request.session.testsfailed
    yield site
    site.is_broken = request.session.testsfailed > failures


def test_the_readmes_commands_alone_give_a_working_chain(site):
    assert REGISTRY in readme_commands()
    assert "PodMonitor, for Prometheus monitoring/kps" in site.notes
    assert re.findall(r"^\* (\w+)", site.notes, re.MULTILINE) == ["Check"]
    site.wait_for(is_healthy)

    text = run("doctor", env=site.environment)

    assert (text.returncode, text.stdout.splitlines()[-1]) == (0, "Every check passed.")


@pytest.mark.parametrize("name", FAULTS)
def test_a_broken_link_is_named_and_its_fix_mends_it(site, name):
    fault = FAULTS[name]
    site.wait_for(is_healthy)

    site.paste(fault.script)

    def names_it(checks):
        return failed(checks) == [fault.link] and fault.says in checks[fault.link]["detail"]

    site.paste(site.wait_for(names_it)[fault.link]["fix"])
    site.wait_for(is_healthy)
    site.paste(fault.afterwards)


def test_pods_that_outlast_the_chart_need_the_chart_and_no_scrape_job(site):
    site.wait_for(is_healthy)
    site.paste("helm uninstall throttlewatch -n throttlewatch")  # no garbage collector runs here

    checks = site.wait_for(lambda checks: checks["targets"]["status"] != "ok")

    assert failed(checks) == ["daemonset"]
    assert "not installed" in checks["daemonset"]["detail"]
    site.paste(REPLACE_PODS)
    site.paste(checks["daemonset"]["fix"])
    site.wait_for(is_healthy)


def test_a_user_without_permissions_is_told_and_nothing_else_fails(site):
    site.wait_for(is_healthy)
    site.kubectl("-n", "shop", "create", "serviceaccount", "dev")
    token = site.kubectl("-n", "shop", "create", "token", "dev").strip()
    options = f"--kubeconfig={site.kubeconfig_for('dev', {'token': token})}"

    checks = site.doctor(options)

    assert failed(checks) == ["permissions"]
    assert [name for name, each in checks.items() if each["status"] == "ok"] == ["programs"]
    site.paste(checks["permissions"]["fix"])
    checks = site.wait_for(lambda checks: not failed(checks), options)
    assert (checks["cgroups"]["status"], checks["rules"]["status"]) == ("ok", "not_checked")
    assert run("top", "-A", "--once", options, env=site.environment).returncode == 0


def test_without_a_cluster_prometheus_is_still_checked(site):
    site.wait_for(is_healthy)
    env = site.environment | {"KUBECONFIG": "/none"}

    done = run("doctor", "-ojson", "--prometheus", site.prometheus.url, env=env)

    status = {each["id"]: each["status"] for each in json.loads(done.stdout)["checks"]}
    assert (done.returncode, status["daemonset"]) == (0, "not_checked")
    assert {status[each] for each in ("cgroups", "targets", "rules", "alertmanager")} == {"ok"}
    assert run("doctor", env=env).returncode == 1


def test_under_argo_cd_the_fix_is_values_for_git(site, tmp_path):
    site.paste(f"{SET} nodeSelector.pool=node-1")
    site.paste(f"{OURS} annotate daemonset throttlewatch argocd.argoproj.io/tracking-id=watch:x")

    fix = site.wait_for(lambda checks: failed(checks) == ["nodes"])["nodes"]["fix"]

    assert "Argo CD application watch" in fix.splitlines()[0]
    assert yaml.safe_load(fix) == {"nodeSelector": {"pool": None}}
    site.wait_for(lambda checks: not failed(checks), "--ignore=nodes")
    (tmp_path / "values.yaml").write_text(fix)
    site.paste(f"{UPGRADE} --reset-then-reuse-values -f {tmp_path}/values.yaml")
    site.paste(f"{OURS} annotate daemonset throttlewatch argocd.argoproj.io/tracking-id-")
    site.wait_for(is_healthy)


def test_the_fix_of_the_retention_leaves_a_server_that_keeps_more(site, stack):
    site.apply(stock_prometheus(name="archive", retention="365d", alerting=None))
    stack.callback(site.paste, "kubectl -n monitoring delete prometheus archive")
    site.paste(patch_the_stack(retention="24h"))

    site.paste(site.wait_for(lambda checks: failed(checks) == ["history"])["history"]["fix"])

    servers = site.read(f"{API}/prometheuses")["items"]
    assert [each["spec"]["retention"] for each in servers] == ["365d", "8d"]


def test_the_fix_of_a_relabeling_keeps_those_that_do_no_harm(site):
    harmless = {"targetLabel": "site", "replacement": "eu"}
    rules = json.dumps([harmless, {"targetLabel": "job", "replacement": "other"}])
    site.paste(f"{SET}-json 'prometheus.podMonitor.relabelings={rules}'")

    site.paste(site.wait_for(lambda checks: failed(checks) == ["labels"])["labels"]["fix"])

    site.wait_for(is_healthy)
    assert len(site.prometheus.query('up{job="throttlewatch", site="eu"}')) == 2


def test_a_pod_that_is_ready_between_oom_kills_gets_more_memory(site):
    site.wait_for(is_healthy)
    pods = "/api/v1/namespaces/throttlewatch/pods"
    ended = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": datetime.now(UTC).isoformat()}
    own = {"name": "throttlewatch", "restartCount": 9, "lastState": {"terminated": ended}}
    name = site.read(pods)["items"][0]["metadata"]["name"]
    site.request("PATCH", f"{pods}/{name}/status", {"status": {"containerStatuses": [own]}})

    checks = site.wait_for(lambda checks: failed(checks) == ["pods"])

    site.paste(checks["pods"]["fix"])
    site.wait_for(is_healthy)
    assert "512Mi" in json.dumps(site.read(pods))


def test_an_image_that_a_webhook_has_rewritten_is_no_other_version(site):
    site.wait_for(is_healthy)
    name = site.read("/api/v1/namespaces/throttlewatch/pods")["items"][0]["metadata"]["name"]
    site.paste(f"{OURS} set image pod/{name} throttlewatch={REGISTRY}/mirror:1")

    site.wait_for(is_healthy)


def test_a_subchart_gets_values_since_an_upgrade_would_delete_the_rest(site, tmp_path, stack):
    shutil.copytree(ROOT / "deploy/helm/throttlewatch", tmp_path / "charts/throttlewatch")
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: platform, version: 1.0.0}")
    values = "throttlewatch.dashboards.enabled=false,throttlewatch.nodeSelector.pool=none"
    site.paste(f"helm install platform {tmp_path} -n platform --create-namespace --set {values}")
    stack.callback(site.paste, "helm uninstall platform -n platform")

    fix = site.doctor("--daemon-namespace=platform")["dashboards"]["fix"]

    assert yaml.safe_load(fix)["dashboards"]["enabled"] is True


def test_alerts_that_a_real_prometheus_cannot_deliver_are_found(site, tmp_path):
    two = [{"alert": name, "expr": "vector(1)"} for name in "ab"]  # errors count batches
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "two", "rules": two}]}))
    nowhere = {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{free_port()}"]}]}]}
    server = Prometheus(tmp_path, rule_files=["rules"], alerting=nowhere)
    config = json.loads((tmp_path / "prometheus.yml").read_text())
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{server.port}"]
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))

    with server:
        site.wait_for(
            lambda checks: "cannot deliver" in checks["alertmanager"]["detail"],
            f"--prometheus={server.url}",
        )


def test_it_only_reads(site):
    def writes():
        lines = site.kubectl("get", "--raw", "/metrics").splitlines()
        own = (each for each in lines if each.startswith("apiserver_request_total{"))
        return sorted(
            e
            for e in own
            if re.search(r'verb="(POST|PUT|PATCH|DELETE|APPLY)"', e) and "leases" not in e
        )

    site.wait_for(is_healthy)

    def unchanged_by_it():  # the controllers write for a while after a change
        before = writes()
        return site.doctor() and writes() == before

    eventually(unchanged_by_it)
