import random


class Backoff:
    """Doubling delays with jitter, so that thousands of nodes do not return at once."""

    def __init__(self, first: float = 0.8, longest: float = 30.0) -> None:
        self._first = self._next = first
        self._longest = longest

    def delay(self) -> float:
        delay = self._next * random.uniform(0.5, 1.0)
        self._next = min(self._next * 2, self._longest)
        return delay

    def reset(self) -> None:
        self._next = self._first
