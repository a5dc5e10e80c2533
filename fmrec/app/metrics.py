"""Prometheus metrics. Each worker counts in files of its own, and a scrape adds them up."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.core import Metric, Sample
from prometheus_client.multiprocess import MultiProcessCollector

from fmrec.app.schemas.status import Traffic
from fmrec.data.query import Source

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_BUCKET_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"])
# Probes, scrapes and the console's own polling are not traffic.
_TRAFFIC_ROUTES = (
    "/recommend",
    "/similar",
    "/trending",
    "/explain",
    "/predict",
    "/items",
    "/ratings",
    "/users",
)


@contextmanager
def counting_in(folder: Path) -> Iterator["Metrics"]:
    """This worker's metrics, kept in a folder that all the workers share."""
    # The library picks files or memory when it is imported, which is before the folder is known.
    in_memory = values.ValueClass
    os.environ[_FOLDER_VARIABLE] = str(folder)
    values.ValueClass = values.MultiProcessValue()  # type: ignore[no-untyped-call]
    metrics = Metrics(folder)
    try:
        yield metrics
    finally:
        metrics.record_waiting()
        values.close_all_multiprocess_files()  # type: ignore[no-untyped-call]
        values.ValueClass = in_memory
        del os.environ[_FOLDER_VARIABLE]


class Metrics:
    """The counts of docs/operations.md.

    Requests and lists are recorded together after the event loop's turn. That is much cheaper than
    one at a time, since each list's matrix product empties the processor's caches of this code.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        requests = Histogram(
            "fmrec_request_seconds",
            "Time to answer",
            ["method", "route", "status"],
            buckets=_BUCKET_SECONDS,
            registry=None,
        )
        lists = Counter(
            "fmrec_lists",
            "Lists served; a source other than personal is a fallback",
            ["source"],
            registry=None,
        )
        pairs = Counter(
            "fmrec_predictions",
            "Pairs predicted; a fallback has an unknown id",
            ["fallback"],
            registry=None,
        )
        self._ratings = Counter(
            "fmrec_ratings_written", "Ratings and events acknowledged", registry=None
        )
        started = Gauge(
            "fmrec_start_time_seconds",
            "When the counts began",
            multiprocess_mode="min",
            registry=None,
        )
        started.set_to_current_time()
        self._request_series = cache(requests.labels)
        self._lists_by_source = {source: lists.labels(source) for source in get_args(Source)}
        self._known_pairs = pairs.labels("false")
        self._fallback_pairs = pairs.labels("true")
        self._waiting_requests: list[tuple[str, str, int, float]] = []
        self._waiting_sources: list[str] = []

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is a template, never a path, so that labels stay few."""
        if not self._waiting_requests:
            asyncio.get_running_loop().call_soon(self.record_waiting)
        if method not in _METHODS:
            method = "other"
        self._waiting_requests.append((method, route, status, seconds))

    def count_list(self, source: str) -> None:
        """It is recorded with its request."""
        self._waiting_sources.append(source)

    def count_pairs(self, known: int, fallback: int) -> None:
        """A fallback pair has an unknown user or item."""
        if known:
            self._known_pairs.inc(known)
        if fallback:
            self._fallback_pairs.inc(fallback)

    def count_ratings(self, count: int) -> None:
        """Call once they are on disk."""
        self._ratings.inc(count)

    def record_waiting(self) -> None:
        """Write the waiting requests and lists to this worker's files."""
        while self._waiting_requests:
            method, route, status, seconds = self._waiting_requests.pop()
            self._request_series(method, route, status).observe(seconds)
        while self._waiting_sources:
            self._lists_by_source[self._waiting_sources.pop()].inc()

    def traffic(self) -> Traffic:
        """The main counts, summed over all workers."""
        collector = MultiProcessCollector(None, str(self._folder))  # type: ignore[no-untyped-call]
        samples: dict[str, list[Sample]] = defaultdict(list)
        for metric in collector.collect():  # type: ignore[no-untyped-call]
            for sample in metric.samples:
                samples[sample.name].append(sample)

        requests = [
            sample
            for sample in samples["fmrec_request_seconds_count"]
            if sample.labels["route"].startswith(_TRAFFIC_ROUTES)
        ]
        lists = samples["fmrec_lists_total"]
        (started,) = samples["fmrec_start_time_seconds"]
        return {
            "since": datetime.fromtimestamp(started.value, UTC).isoformat(),
            "requests": _total(requests),
            "errors": _total(each for each in requests if each.labels["status"].startswith("5")),
            "lists": _total(lists),
            "fallbacks": _total(each for each in lists if each.labels["source"] != "personal"),
            "events": _total(samples["fmrec_ratings_written_total"]),
        }

    def exposition(self, gauges: Iterable[Metric]) -> bytes:
        """The page that Prometheus reads: the sum of all workers' counts, then `gauges`."""
        registry = CollectorRegistry()
        MultiProcessCollector(registry, str(self._folder))  # type: ignore[no-untyped-call]
        registry.register(_Fixed(gauges))
        return generate_latest(registry)


def _total(samples: Iterable[Sample]) -> int:
    return int(sum(sample.value for sample in samples))


class _Fixed:
    """A collector of metrics that are already known."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = list(metrics)

    def collect(self) -> list[Metric]:
        return self._metrics
