"""Made-up history, loaded into a real Prometheus or VictoriaMetrics."""

import json
import time
from collections import Counter, defaultdict

from benchmarks.fleet.blocks import Series, labels_of, write_blocks
from tests.support.programs import eventually, get

ODD = '=SUM(A1)|<b>"x"\x1b[31m'
ODD_NAMESPACE = 'a.b"} or vector(1) #\\'
HOURS = 12


class History:
    def __init__(self):
        # On a whole minute, so that samples fall on the edges of steps.
        self.now = int(time.time()) // 60 * 60
        self.series = []

    def hours(self, start, end):
        """A scrape a minute, from `start` to `end` hours ago. 0 outlasts the tests."""
        stop = self.now - round(end * 3600) if end else self.now + 900
        return range(self.now - round(start * 3600), stop, 60)

    def add(self, name, labels, value, moments):
        self.series.append((name, {k: v for k, v in labels.items() if v}, value, moments))

    def pod(self, name, workload, ratio, moments, limit=0.2, advised=None, **labels):
        kind = labels.pop("kind", "Deployment" if workload else "")
        own = {"namespace": "shop", "pod": name, **labels}
        app = own | {"container": "app"}
        series = [
            ("pod_info", own | {"workload": workload, "workload_kind": kind}, 1),
            ("pod_cpu_significant_throttle_ratio", own, ratio),
            ("container_cpu_limit_cores", app, limit),
            ("container_cpu_request_cores", app, 0.1),
        ]
        if advised:
            worst = {"name": "app", "advice": "upper_bound" * (name == "odd")}
            series += [
                ("pod_cpu_throttle_cause", own | {"cause": "bursty"}, 1),
                ("pod_cpu_throttle_delay_seconds", own, advised / 10),
                ("pod_cpu_worst_quota_cores", own | worst, limit),
                ("container_cpu_recommended_limit_cores", app, advised),
                ("container_cpu_recommended_request_cores", app, 0.15),
            ]
        for metric, its_labels, value in series:
            self.add(f"throttlewatch_{metric}", its_labels, value, moments)

    def write_blocks(self, directory):
        """For a Prometheus that is then started in `directory`."""
        samples = defaultdict(dict)
        for name, labels, value, moments in self.series:
            samples[name, labels_of(**labels)].update(dict.fromkeys(moments, value))
        series = (Series(*key, tuple(sorted(its)), its.get) for key, its in samples.items())
        write_blocks(directory / "tsdb", series, 54 * 3600)

    def send_to(self, victoria):
        lines = (
            {
                "metric": {"__name__": name, **labels},
                "values": [value] * len(moments),
                "timestamps": [at * 1000 for at in moments],
            }
            for name, labels, value, moments in self.series
        )
        body = "\n".join(map(json.dumps, lines)).encode()
        json_type = {"Content-Type": "application/json"}
        assert get(f"{victoria.url}/api/v1/import", json_type, body)[0] == 204

        counts = Counter()
        for name, *_, moments in self.series:
            counts[name] += len(moments)

        def export(name):
            return get(f"{victoria.url}/api/v1/export?match[]={name}&end={self.now + 3600}")[2]

        def all_there():
            get(f"{victoria.url}/internal/force_flush")
            return all(
                sum(len(json.loads(line)["values"]) for line in export(name).splitlines()) == count
                for name, count in counts.items()
            )

        eventually(all_there)


def shop_day():
    day = History()
    pod, hours = day.pod, day.hours
    pod("web-old-a", "web", 0.3, hours(10, 6), advised=0.5)
    pod("web-old-b", "web", 0.4, hours(9, 6), advised=0.6)
    for instance in ("old", "new"):
        pod("web-new-a", "web", 0.2, hours(6, 0), limit=0.3, advised=0.55, instance=instance)
    pod("fixed-old", "fixed", 0.9, hours(8, 5), advised=0.8)
    pod("fixed-new", "fixed", 0, hours(5, 0), limit=0.8)
    pod("calm", "calm", 0.04, hours(HOURS, 0))
    pod("nameless", "", 0.5, hours(4, 2), advised=0.4)
    pod("odd", ODD, 0.5, hours(1, 0), advised=0.4, namespace=ODD_NAMESPACE)
    return day


def fleet_day():
    """The shop, with other namespaces for what goes wrong in a fleet."""
    day = shop_day()
    pod, hours = day.pod, day.hours
    quarter = day.now // 900 * 900
    for run in range(1, 9):  # for three minutes, soon after every quarter of an hour
        start = quarter - run * 900
        moments, limit = range(start + 60, start + 240, 60), 0.1 if run == 1 else 0.3
        pod(f"backup-{run}", "backup", 1, moments, limit, 0.5, namespace="cron", kind="CronJob")
    pod("idle", "idle", 0, hours(HOURS, 0), namespace="cron")
    for job in range(30):
        moments = hours(3 + job / 10, 2.95 + job / 10)
        pod(f"run-{job}-x", f"run-{job}", 0.3, moments, namespace="ci", kind="Job")
    pod("api-0", "api", 0.3, hours(HOURS, 0), namespace="twins", cluster="eu", site="one")
    pod("api-0", "api", 0.6, hours(4, 1), namespace="twins", cluster="us", site="two")
    pod("calm", "calm", 0, [*hours(HOURS, 8), *hours(5, 0)], namespace="outage")
    pod("new", "new", 0, hours(2 / 60, 0), namespace="young")
    pod("lost", "lost", 0.5, hours(2, 0.5), namespace="down", instance="dead-node")
    day.add("up", {"instance": "dead-node"}, 0, hours(0.5, 0))
    pod("murky-0", "murky", 0.5, hours(HOURS, 1), namespace="murky")
    murky = {"namespace": "murky", "pod": "murky-0"}
    owner = {"workload": "murky", "workload_kind": "Deployment"}
    day.add("throttlewatch_pod_info", murky | owner, 1, hours(1, 0))
    day.add("throttlewatch_pod_cpu_unreadable", murky, 1, hours(1, 0))
    day.add("throttlewatch_pod_cpu_unreadable", murky | {"pod": "blip"}, 1, hours(2, 1.99))
    return day
