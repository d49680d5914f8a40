"""How fast each client asks, in memory that the worker processes of a server share."""

import time
import zlib
from multiprocessing.sharedctypes import RawArray

_PLACES, _TRIED = 16_384, 8


class Rates:
    """Leaky buckets, each known by when it will be empty. Hand it to a process as that starts.

    There is no lock, which a killed worker would keep. Two requests in the same microsecond may count as one.
    """

    def __init__(self) -> None:
        self._owners, self._empty_at = RawArray("q", _PLACES), RawArray("d", _PLACES)

    def wait(self, name: str, rate: float, burst: int) -> float:
        """The seconds until there is room for a request. A rate of 0 is no limit."""
        return max(0.0, float(self._empty_at[self._place(name)]) - time.monotonic() - (burst - 1) / rate) if rate else 0

    def take(self, name: str, rate: float) -> None:
        if rate:
            place = self._place(name)
            self._empty_at[place] = max(self._empty_at[place], time.monotonic()) + 1 / rate

    def _place(self, name: str) -> int:
        """A newcomer takes over the bucket that has been empty for longest."""
        owner = zlib.crc32(name.encode()) + 1
        places = [(owner + step) % _PLACES for step in range(_TRIED)]
        if (place := next((each for each in places if self._owners[each] == owner), None)) is None:
            place = min(places, key=lambda each: self._empty_at[each])
            self._owners[place], self._empty_at[place] = owner, 0
        return place
