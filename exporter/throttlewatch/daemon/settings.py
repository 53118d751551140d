from dataclasses import dataclass

from throttlewatch.cgroup.kernel import HostCgroups
from throttlewatch.daemon.web.server import Address
from throttlewatch.demand.policy import Policy
from throttlewatch.runtime.credentials import Credentials

DEFAULT_ADDRESS = Address("127.0.0.1", 19847)


@dataclass(frozen=True)
class Settings:
    """One field for each option of `serve`; docs/configuration.md explains them."""

    web_listen_address: Address = DEFAULT_ADDRESS
    web_tls_cert_file: str | None = None
    web_tls_key_file: str | None = None
    web_metrics_only: bool = False
    path_cgroup: str = "/sys/fs/cgroup"
    path_container_logs: str = "/var/log/containers"
    path_pods: str | None = None
    path_node: str | None = None
    kubeconfig: str | None = None
    node_name: str | None = None
    cluster_name: str | None = None
    api: bool = True
    events: bool = True
    host_cgroups: HostCgroups = "auto"
    labels_allow: tuple[str, ...] = ()
    metrics_disable: tuple[str, ...] = ()
    metrics_lean: bool = False
    sample_interval: float = 1.0
    sample_slow_interval: float | None = None
    sample_window: float = 300.0
    trace_budget: int = 8
    trace_rest: float = 300.0
    alert_threshold: float = 0.05
    alert_min_rate: float = 0.3
    alert_for: float = 600.0
    alert_keep_firing_for: float = 300.0
    alert_annotation_wait: float = 900.0
    alert_exclude_namespace: tuple[str, ...] = ()
    alert_host_cgroups: bool = False
    alert_severity: str = "warning"
    alert_runbook_url: str | None = None
    alertmanager_url: tuple[str, ...] = ()
    alertmanager_label: tuple[tuple[str, str], ...] = ()
    alertmanager_resend_interval: float = 60.0
    alertmanager_ca_file: str | None = None
    alertmanager_cert_file: str | None = None
    alertmanager_key_file: str | None = None
    alertmanager_bearer_token_file: str | None = None
    alertmanager_username: str | None = None
    alertmanager_password_file: str | None = None

    @property
    def policy(self) -> Policy:
        return Policy(
            window=self.sample_window,
            threshold=self.alert_threshold,
            min_rate=self.alert_min_rate,
            excluded_namespaces=frozenset(self.alert_exclude_namespace),
            alert_on_host=self.alert_host_cgroups,
            alert_for=self.alert_for,
            annotation_wait=self.alert_annotation_wait,
        )

    @property
    def cluster(self) -> str | None:
        return self.cluster_name or dict(self.alertmanager_label).get("cluster")

    @property
    def judge_interval(self) -> float:
        return max(self.sample_interval, min(15.0, self.sample_window / 20))

    @property
    def alertmanager_credentials(self) -> Credentials:
        return Credentials(
            self.alertmanager_ca_file,
            self.alertmanager_cert_file,
            self.alertmanager_key_file,
            self.alertmanager_bearer_token_file,
            self.alertmanager_username,
            self.alertmanager_password_file,
        )
