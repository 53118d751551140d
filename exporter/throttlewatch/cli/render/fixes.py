"""The workload's one change: the block for Git, the warnings, and only then the patch."""

from collections.abc import Iterable, Sequence

from throttlewatch.api import words
from throttlewatch.cli.render.prose import Prose
from throttlewatch.explain.explanation import Explanation
from throttlewatch.explain.fixes import ExplainedFix
from throttlewatch.explain.way_back import ROLL_BACK
from throttlewatch.kube.model.owners import JOB_KINDS
from throttlewatch.plan import wording
from throttlewatch.remedy import paste
from throttlewatch.remedy.fixes import REMOVAL
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.text import some

_INDENT = 5


class FixesText(Prose):
    """Prints the change that keeps the limits, and then the one that removes them."""

    def fixes(self, result: Explanation) -> None:
        recommended = result.recommended
        if not result.fixes:
            self.section("In its history", recommended.remarks)
            return
        self.heading(f"Fixes, {_basis(result)}")
        for remark in recommended.remarks:
            self.say(remark, style="yellow")
        back = [each for each in result.fixes if each.action == ROLL_BACK]
        kept = [each for each in result.fixes if each.action not in (ROLL_BACK, REMOVAL)]
        removed = [each for each in result.fixes if each.action == REMOVAL]
        groups = [(back, recommended.keep), (kept, recommended.keep), (removed, recommended.remove)]
        for number, (fixes, recommendation) in enumerate((each for each in groups if each[0]), 1):
            if number > 1:
                self.gap()
            for index, fix in enumerate(fixes):
                self.say(f"{'  ' if index else f'{number}.'} {fix.summary}", hang=3)
                self._images(fix)
            if any(each.resources for each in fixes):
                self._blocks(recommendation, result)
            self._commands(fixes)

    def _images(self, fix: ExplainedFix) -> None:
        changed = [each for each in fix.images if each["before"] != each["after"]]
        for each in changed:
            images = f"{each['before'] or 'none'} -> {each['after']}"
            self.say(f"Image of container {each['container']}: {images}", _INDENT)
        if fix.images and not changed:
            images = some([str(each["after"]) for each in fix.images])
            self.say(f"Its images have the same names as before: {images}.", _INDENT)

    def _blocks(self, recommendation: Recommendation, result: Explanation) -> None:
        for name in recommendation.change.names:
            if result.recommended.from_history and recommendation is result.recommended.keep:
                self.say(wording.evidence(recommendation, name), _INDENT)
            place = f"container {name}" if name else "the pod's own spec"
            rest = "" if recommendation.workload.spec else ", beside its memory values"
            self.say(f"In the manifest, for {place}{rest}:", _INDENT)
            for line in paste.block(recommendation, name).splitlines():
                self.command(line, _INDENT + 2)

    def _commands(self, fixes: Sequence[ExplainedFix]) -> None:
        for warning in _once(warning for each in fixes for warning in each.warnings):
            said, _, command = warning.partition("\n")
            self.say(f"Warning: {said}", _INDENT, "yellow")
            if command:
                self.command(command, _INDENT + 2)
        for gaps in _once(words.not_checked(each) for each in fixes if each.advised):
            self.say(gaps, _INDENT, "dim")
        for command in _once(each.workload_command for each in fixes):
            self.command(command, _INDENT)
        for note in _once(note for each in fixes for note in each.notes):
            self.say(note, _INDENT)
        resizes = [each for each in fixes if each.resize_command]
        for each in resizes:
            self.say(words.in_place(each) or "", _INDENT)
            self.command(each.resize_command or "", _INDENT)
        others = (each for each in fixes if each.advised and not each.in_place)
        for why in _once(words.in_place(each) for each in others):
            self.say(why, _INDENT, "dim")


def _basis(result: Explanation) -> str:
    if result.recommended.from_history:
        return "from the history of all replicas, as 'throttlewatch plan' gives them"
    what = "runs" if result.pod.workload_kind in JOB_KINDS else "replicas"
    whose = f"all {len(result.replicas)} {what}" if len(result.replicas) > 1 else "this pod"
    if result.past:
        return f"from {whose} at that time"
    return f"from {whose} now ('throttlewatch plan' covers the week's peaks)"


def _once(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
