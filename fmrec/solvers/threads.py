"""Runs kernels side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from fmrec.arrays import Ints

Task = Callable[[], object]

_WAKE_SECONDS = 0.1  # how long a Ctrl-C may go unnoticed by a waiting thread


class WorkerPool:
    """Up to `size` threads at work.

    Tasks must not depend on which thread runs them or in what order: that is what makes a seed
    give the same model on any number of threads.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.helpers = ThreadPoolExecutor(size)
        self._failures: list[BaseException] = []

    def run(self, tasks: Sequence[Task]) -> None:
        """Do the tasks on the calling thread, and whichever helpers are free."""
        queue = iter(tasks)  # shared, so each task goes to one thread
        helpers_wanted = min(self.size, len(tasks)) - 1
        requests = [self._request(queue) for _ in range(helpers_wanted)]
        self._work(queue)
        # Nothing is left for a helper that has not begun. Only those can be cancelled.
        begun = [request for request in requests if not request.cancel()]
        self._await(begun)

    def gather(self, *tasks: Task) -> list[Any]:
        """`run` them, and give their results in order."""
        results: list[Any] = [None] * len(tasks)

        def keep(number: int) -> None:
            results[number] = tasks[number]()

        self.run([partial(keep, number) for number in range(len(tasks))])
        return results

    def delegate(self, jobs: Sequence[Task]) -> None:
        """Do long jobs on helpers alone. One that finishes helps with what the others `run`."""
        self._await([self._request(iter([job])) for job in jobs])

    def _request(self, queue: Iterator[Task]) -> Future[None]:
        """A helper works in the caller's context, which has this pool and NumPy's error state."""
        return self.helpers.submit(copy_context().run, self._work, queue)

    def _work(self, queue: Iterator[Task]) -> None:
        """Do tasks until none is left, or any thread of the pool has failed."""
        try:
            for task in queue:
                if self._failures:
                    return
                task()
        except BaseException as error:
            self._failures.append(error)

    def _await(self, requests: Sequence[Future[None]]) -> None:
        """After a failure or an interrupt anywhere in the pool, every job ends here."""
        # Waiting counts as a task, so that an interrupt during it also stops the other threads.
        self._work(partial(_finish, request) for request in requests)
        if self._failures:
            raise self._failures[0]


def _finish(request: Future[None]) -> None:
    """Wait in short spells: with Polars's SIGINT handler in place, an endless wait never wakes."""
    while not request.done():
        with suppress(TimeoutError):
            request.result(_WAKE_SECONDS)


_CURRENT = ContextVar[WorkerPool | None]("pool", default=None)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's BLAS must be loaded to be found.

    return ThreadpoolController()


@contextmanager
def worker_pool(threads: int | None) -> Iterator[WorkerPool]:
    """The pool that this thread is in, or a new one within the CPU quota.

    BLAS gets one thread a task, or its idle threads would spin.
    """
    pool = _CURRENT.get()
    if pool is not None:
        yield pool
        return
    pool = WorkerPool(threads or joblib.cpu_count())
    token = _CURRENT.set(pool)
    try:
        with _libraries().limit(limits=1, user_api="blas"), pool.helpers:
            yield pool
    finally:
        _CURRENT.reset(token)


def spans(length: int, size: int) -> list[slice]:
    """Cut range(length) into even pieces of at most `size`."""
    pieces = math.ceil(length / size)
    edges = np.linspace(0, length, pieces + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def balanced(cost: Ints, start: int, stop: int, pieces: int) -> list[tuple[int, int]]:
    """Cut range(start, stop) into at most `pieces` ranges of about equal cost.

    cost: (at least stop + 1,), where cost[i] is the total for everything before i.
    """
    shares = np.linspace(cost[start], cost[stop], pieces + 1)[1:-1]
    inner = np.searchsorted(cost[start : stop + 1], shares) + start
    edges = sorted({start, stop, *inner.tolist()})
    return list(pairwise(edges))
