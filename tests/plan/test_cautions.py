"""The warnings that need no history."""

from throttlewatch.history.needs import Evidence
from throttlewatch.kube.model.pods import PodResources, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.manifests import parts
from throttlewatch.plan import cautions, removal
from throttlewatch.plan.result import ContainerChange
from throttlewatch.remedy.decision import Need


def test_a_tighter_limit_says_what_the_evidence_left_out():
    before, after = (Resources(limits=Amounts(*each)) for each in [(4000, 2**30), (500, 2**30)])
    seen = Evidence(7 * 86400, 1, 0, None, None, None, 0.4, odd_limit_cores=3, new_version_at=1)
    change = ContainerChange("app", before, after, seen, False, "")
    java = parts.Container.model_validate({"name": "app", "image": "tomcat"})

    odd, rollout = cautions.of_container(change, Need(), java)

    assert "that needed 3." in odd
    assert "before a rollout" in rollout


def test_a_job_has_to_be_created_again():
    pod = PodResources()

    assert "create it again" in " ".join(cautions.of_pod("Job", pod, pod))
    assert not list(cautions.of_pod("CronJob", pod, pod))


def test_a_runtime_with_a_fixed_size_gets_no_warning():
    spec = {"name": "app", "image": "aspnet"}
    fixed = spec | {"env": [{"name": "DOTNET_PROCESSOR_COUNT", "value": "2"}]}

    assert removal.runtime_warning(parts.Container.model_validate(spec))
    assert not removal.runtime_warning(parts.Container.model_validate(fixed))
