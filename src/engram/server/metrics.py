"""Prometheus metrics for a whole server, whichever of its workers is asked. No label names an agent.

Not by the library's multiprocess mode, which needs a folder of files that a killed server would leave behind.
"""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from multiprocessing.sharedctypes import RawArray

import numpy as np
from prometheus_client import Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

GONE = 499
"""The status of a request whose client left."""
OTHER = "other"
_STATUSES = (*map(int, HTTPStatus), GONE)
_BOUNDS = Histogram.DEFAULT_BUCKETS
_MOST_ROUTES = 512
_ROUTE = np.dtype([("statuses", "f8", len(_STATUSES)), ("buckets", "f8", len(_BOUNDS)), ("seconds", "f8")])
_WORKER = np.dtype([("pid", "i8"), ("under_way", "i8"), ("routes", _ROUTE, _MOST_ROUTES)])


class Counts:
    """Memory that the workers share. Each writes only its own part, which its successor goes on with."""

    def __init__(self, workers: int = 1) -> None:
        self.memory = RawArray("b", workers * _WORKER.itemsize)


class Metrics(Collector):
    """One worker's access to the counts. Only the event loop's thread adds to them."""

    def __init__(self, counts: Counts, worker: int, routes: Sequence[str]) -> None:
        self._all = np.frombuffer(counts.memory, _WORKER)
        self._own = self._all[worker]
        self._own["pid"], self._own["under_way"] = os.getpid(), 0
        self._routes = {route: place for place, route in enumerate([OTHER, *routes])}

    def label(self, path: str) -> str:
        """A path that is no route may hold text."""
        return path if path in self._routes else OTHER

    @property
    def under_way(self) -> int:
        return int(self._own["under_way"])

    def begin(self) -> None:
        self._own["under_way"] += 1

    def end(self, route: str, status: int, seconds: float) -> None:
        self._own["under_way"] -= 1
        counts = self._own["routes"][self._routes[route]]
        counts["statuses"][_STATUSES.index(status)] += 1
        counts["buckets"][bisect_left(_BOUNDS, seconds)] += 1
        counts["seconds"] += seconds

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("engram_requests", "Requests answered.", labels=["route", "status"])
        times = HistogramMetricFamily("engram_request_seconds", "Time to answer.", labels=["route"])
        statuses, buckets, seconds = (self._all["routes"][name].sum(axis=0) for name in _ROUTE.names or ())
        for route, place in self._routes.items():
            for status in np.flatnonzero(statuses[place]):
                requests.add_metric([route, str(_STATUSES[status])], statuses[place, status])
            if buckets[place].any():
                below = zip(map(floatToGoString, _BOUNDS), buckets[place].cumsum(), strict=True)
                times.add_metric([route], list(below), seconds[place])
        under_way = GaugeMetricFamily(
            "engram_requests_under_way", "Requests being answered.", self._all["under_way"].sum()
        )
        yield from (requests, times, under_way, *self._of_processes())

    def _of_processes(self) -> list[Metric]:
        found: dict[str, Metric] = {}
        for worker, pid in enumerate(self._all["pid"].tolist()):
            for metric in ProcessCollector(pid=pid.__str__, registry=None).collect():
                merged = found.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
                merged.samples += [each._replace(labels={"worker": str(worker)}) for each in metric.samples]
        return list(found.values())
