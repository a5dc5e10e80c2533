"""Runs kernels side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from fmrec.arrays import Ints

Task = Callable[[], object]


@dataclass(frozen=True)
class Team:
    """The calling thread and its helpers.

    Tasks must not depend on which thread runs them or in what order: that is what makes a seed
    give the same model on any number of threads.
    """

    size: int
    _helpers: ThreadPoolExecutor

    def run(self, tasks: Sequence[Task]) -> None:
        queue = iter(tasks)

        def work() -> None:
            for task in queue:
                task()

        helping = [self._helpers.submit(work) for _ in range(min(self.size, len(tasks)) - 1)]
        work()
        for helper in helping:
            helper.result()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's BLAS must be loaded to be found.

    return ThreadpoolController()


@contextmanager
def team(threads: int | None) -> Iterator[Team]:
    """A team within the CPU quota. BLAS gets one thread a task, or its idle threads would spin."""
    size = threads or joblib.cpu_count()
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(size) as helpers:
        yield Team(size, helpers)


def spans(length: int, size: int) -> list[slice]:
    """Cut range(length) into even pieces of at most `size`."""
    edges = np.linspace(0, length, -(-length // size) + 1).astype(int).tolist()
    return [slice(a, b) for a, b in pairwise(edges)]


def balanced(cost: Ints, start: int, stop: int, pieces: int) -> list[tuple[int, int]]:
    """Cut range(start, stop) into pieces of about equal cost, given the cumulative cost."""
    shares = np.linspace(cost[start], cost[stop], pieces + 1)[1:-1]
    inner = np.searchsorted(cost[start : stop + 1], shares) + start
    return list(pairwise(sorted({start, stop, *inner.tolist()})))
