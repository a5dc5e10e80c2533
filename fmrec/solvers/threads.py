"""Runs kernels side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from fmrec.arrays import Ints

Task = Callable[[], object]


class Team:
    """The calling thread and its helpers. A task may run tasks of its own, with whichever helpers are free.

    Tasks must not depend on which thread runs them or in what order: that is what makes a seed
    give the same model on any number of threads.
    """

    def __init__(self, size: int) -> None:
        self.size, self._failures = size, list[BaseException]()
        self.helpers = ThreadPoolExecutor(max(1, size - 1), initializer=_CURRENT.set, initargs=(self,))

    def run(self, tasks: Sequence[Task]) -> None:
        """After a failure or an interrupt in any task, the others end at their next `run`."""
        queue = iter(tasks)

        def work() -> None:
            try:
                while not self._failures and (task := next(queue, None)):
                    task()
            except BaseException as error:
                self._failures.append(error)

        helping = [self.helpers.submit(work) for _ in range(min(self.size, len(tasks)) - 1)]
        work()
        try:
            for helper in helping:
                if not helper.cancel():
                    helper.result()
        except KeyboardInterrupt as error:
            self._failures.append(error)
        if self._failures:
            raise self._failures[0]


_CURRENT = ContextVar[Team | None]("team", default=None)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's BLAS must be loaded to be found.

    return ThreadpoolController()


@contextmanager
def team(threads: int | None) -> Iterator[Team]:
    """The team that this thread is in, or a new one within the CPU quota.

    BLAS gets one thread a task, or its idle threads would spin.
    """
    if current := _CURRENT.get():
        yield current
        return
    token = _CURRENT.set(current := Team(threads or joblib.cpu_count()))
    try:
        with _libraries().limit(limits=1, user_api="blas"), current.helpers:
            yield current
    finally:
        _CURRENT.reset(token)


def spans(length: int, size: int) -> list[slice]:
    """Cut range(length) into even pieces of at most `size`."""
    edges = np.linspace(0, length, -(-length // size) + 1).astype(int).tolist()
    return [slice(a, b) for a, b in pairwise(edges)]


def balanced(cost: Ints, start: int, stop: int, pieces: int) -> list[tuple[int, int]]:
    """Cut range(start, stop) into pieces of about equal cost, given the cumulative cost."""
    shares = np.linspace(cost[start], cost[stop], pieces + 1)[1:-1]
    inner = np.searchsorted(cost[start : stop + 1], shares) + start
    return list(pairwise(sorted({start, stop, *inner.tolist()})))
