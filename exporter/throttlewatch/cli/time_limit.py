"""The one limit on time for the commands that read files."""

import contextlib
import signal
from collections.abc import Iterator
from typing import NoReturn

from throttlewatch.errors import UserError

MAX_CPU_SECONDS: float = 1200  # about twice what the largest YAML file that we read would take


class _Expired(BaseException):
    """No Exception, so that nothing on the way takes it for the fault of one file."""


def _expire(number: int, frame: object) -> NoReturn:
    raise _Expired


@contextlib.contextmanager
def time_limit() -> Iterator[None]:
    """Some work is a product, such as selectors times pods, so a small file could take hours.

    Only our own CPU time counts, so neither a busy machine nor a wait for helm or a pipe does.
    """
    before = signal.signal(signal.SIGVTALRM, _expire)
    # It repeats each second, since Python drops what is raised in a destructor.
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS, 1)
    try:
        yield
    except _Expired:
        raise UserError(
            f"these files need more than the limit of {MAX_CPU_SECONDS:g} s of CPU time; "
            "give -f fewer of them at a time"
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
