"""A Prometheus whose alerts begin and end within seconds."""

from tests.support.alertmanager import render_rules
from tests.support.prometheus import Prometheus


def alerting_prometheus(home, daemon, **options):
    (home / "rules.yaml").write_text(render_rules(alerting__for="5s", alerting__keepFiringFor="3s"))
    return Prometheus(home, daemon.port, rule_files=["rules.yaml"], **options)
