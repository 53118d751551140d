import prometheus_client
import pytest

from throttlewatch.daemon.web.process import ProcessCollector


def test_the_process_metrics_are_those_of_prometheus_client():
    collectors = ProcessCollector(), prometheus_client.ProcessCollector(registry=None)
    ours, theirs = ({each.name: each for each in collector.collect()} for collector in collectors)

    assert ours.keys() == theirs.keys() != set()
    for name, family in theirs.items():
        [sample], [expected] = ours[name].samples, family.samples
        assert (ours[name].type, ours[name].documentation) == (family.type, family.documentation)
        assert sample.name == expected.name
        slack = 2**24 if name.endswith("bytes") else 2
        assert sample.value == pytest.approx(expected.value, rel=0, abs=slack)
