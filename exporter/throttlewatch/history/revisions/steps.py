"""The steps of `--since`, with finer ones for the last hours, in which an alert began."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from throttlewatch.history.grid import NICE_STEPS, Grid
from throttlewatch.prometheus.slices import Slice, cut

_REFINED_STEPS, _MOST_PARTS = 12, 40


class Steps:
    """A step is known by its index, and a time by a range of them."""

    def __init__(self, grid: Grid, scrape_interval: float) -> None:
        self.scrape_interval = scrape_interval
        self.slices = _refined(grid, scrape_interval)
        ends = (p.first + n * p.step for p in self.slices for n in range(p.steps))
        self.ends = sorted(ends)
        starts = [self.ends[0] - grid.step, *self.ends]
        self.lengths = [end - start for start, end in zip(starts, self.ends, strict=False)]

    def index(self, moment: float) -> int:
        """Of the step that holds the moment."""
        return min(bisect_left(self.ends, moment - 0.005), len(self.ends) - 1)

    def start(self, step: int) -> float:
        return self.ends[step - 1] if step else self.ends[0] - self.lengths[0]

    def of(self, part: Slice) -> range:
        return range(self.index(part.first), self.index(part.last) + 1)

    def seconds(self, steps: range) -> float:
        return self.ends[steps[-1]] - self.start(steps[0]) if steps else 0

    def before(self, step: int, seconds: float) -> range:
        """At least one step, where there is any."""
        first = bisect_right(self.ends, self.start(step) - seconds + 0.005)
        return range(max(0, min(first, step - 1)), step)

    def onward(self, step: int, seconds: float) -> range:
        """From that step on."""
        if step >= len(self.ends):
            return range(step, step)
        return range(step, self.index(self.start(step) + seconds) + 1)

    def earlier(self, steps: range, seconds: float) -> range:
        """The same span that much earlier. It is empty where that is before `--since`."""
        if not steps or self.start(steps[0]) - seconds < self.start(0):
            return range(0)
        first, last = (self.index(self.ends[each] - seconds) for each in (steps[0], steps[-1]))
        return range(first, last + 1)

    def pieces(self, steps: range, seconds: float) -> Iterator[range]:
        """The last one takes the rest."""
        while steps:
            piece = common(self.onward(steps.start, seconds), steps)
            if self.seconds(range(piece.stop, steps.stop)) < seconds / 2:
                piece = steps
            yield piece
            steps = range(piece.stop, steps.stop)


def common(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _refined(grid: Grid, scrape_interval: float) -> list[Slice]:
    least = max(scrape_interval, grid.step / _MOST_PARTS)
    fine = next((each for each in NICE_STEPS if each >= least and grid.step % each == 0), grid.step)
    if fine == grid.step:
        return grid.slices
    edge = (grid.now // grid.step - _REFINED_STEPS) * grid.step
    newest, *recent = cut(grid.now, grid.now - edge - 0.001, fine)
    newest = newest._replace(window=max(newest.window, 2.5 * scrape_interval))
    older = cut(edge + 0.02, grid.since - (grid.now - edge), grid.step)[1:]
    return [newest, *recent, *older]
