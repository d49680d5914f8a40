"""How the CPU time of a function grows with the length of its text."""

import gc
import math
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

LINEAR = 1.35
"""The highest exponent that passes. Quadratic work shows as nearly 2."""
_FACTOR = 8
_SHORTEST, _LONGEST = 500, 128_000
_PATIENCE_SECONDS = 2
_REPEATS = 3

Read = Callable[[str], object]


class Family(NamedTuple):
    """Texts of any length: every second part is repeated to fill it."""

    parts: tuple[str, ...]
    """Fixed and repeated parts in turn. In a repeated one, `§` counts up, so that no cache or set hides the work."""

    def text(self, length: int) -> str:
        share = length // (len(self.parts) // 2)
        return "".join(_filled(part, share) if at % 2 else part for at, part in enumerate(self.parts))

    def __str__(self) -> str:
        return " + ".join(f"{part[:40]!r}{' * n' * (at % 2)}" for at, part in enumerate(self.parts) if part)


class Growth(NamedTuple):
    exponent: float
    seconds_per_megabyte: float
    family: Family


def _filled(unit: str, length: int) -> str:
    if "§" not in unit:
        return unit * -(-length // len(unit))
    return "".join(unit.replace("§", f"{number:05}") for number in range(-(-length // (len(unit) + 4))))


class _OutOfPatience(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise _OutOfPatience


def seconds(read: Read, text: str) -> float:
    """Infinite if it does not end in time. Collections are off: their cost depends on the whole heap."""
    signal.signal(signal.SIGVTALRM, _give_up)
    gc.disable()
    start = time.thread_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE_SECONDS + len(text) / 20_000)
        read(text)
        return max(time.thread_time() - start, 1e-7)
    except _OutOfPatience:
        return math.inf
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        gc.enable()


def growth(read: Read, family: Family, floor: float, length: int = _SHORTEST) -> Growth:
    """From the first length that takes `floor` seconds, to eight times that.

    A steep result must repeat, and hold for longer texts: noise and a fixed bound on the work do neither.
    """
    while (took := seconds(read, family.text(length))) < floor and length < _LONGEST:
        length = min(length * min(max(int(floor / took), 2), 4), _LONGEST)
    found = _between(read, family, length, took, 1)
    for each in (length, 2 * length, 8 * length):
        if LINEAR < found.exponent < math.inf:
            found = _between(read, family, each, math.inf, _REPEATS)
    return found


def _between(read: Read, family: Family, length: int, took: float, repeats: int) -> Growth:
    short, long = family.text(length), family.text(length * _FACTOR)
    before = min([took, *(seconds(read, short) for _ in range(repeats - 1))])
    after = seconds(read, long)
    if math.isinf(after):
        return Growth(math.inf, math.inf, family)
    if after < 0.2:
        after = min([after, *(seconds(read, long) for _ in range(repeats - 1))])
    return Growth(math.log(after / before) / math.log(len(long) / len(short)), after / len(long) * 1e6, family)
