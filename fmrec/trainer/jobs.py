"""Runs the independent parts of a training run: here, or on a Dask cluster.

Each depends on nothing but its arguments, so its result is the same wherever and however often it
runs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

import joblib

from fmrec.errors import FmrecError
from fmrec.progress import progress
from fmrec.solvers.threads import worker_pool
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.options import Options

Work = Callable[[], Any]
Name = TypeVar("Name")

# On data larger than either, the parts take turns, to save memory.
_MOST_ROWS_AT_ONCE = 8_000_000
_MOST_ITEMS_AT_ONCE = 200_000


def run(work: dict[Name, Work], options: Options, data: Dataset) -> dict[Name, Any]:
    """Each part's result, by name. Here they share one pool, which leaves no thread idle.

    A part is taken out of `work` as it starts, so that what only it needs is freed as it ends.
    """
    if options.scheduler:
        in_order = in_processes(list(work.values()), options, "On the cluster")
        return dict(zip(work, in_order, strict=True))
    if len(data.events) > _MOST_ROWS_AT_ONCE or len(data.items.ids) > _MOST_ITEMS_AT_ONCE:
        return {name: work.pop(name)() for name in list(work)}

    results: dict[Name, Any] = {}

    def run_part(name: Name) -> None:
        results[name] = work.pop(name)()

    with worker_pool(options.threads) as pool:
        pool.delegate([partial(run_part, name) for name in work])
    return results


def in_processes(work: Sequence[Work], options: Options, label: str) -> Iterator[Any]:
    """The results in order, from the cluster's workers or from one local process a thread."""
    with _cluster_if_any(options.scheduler), progress(label, len(work), "fits") as advance:
        processes = options.threads or -1  # To joblib, -1 is one for each CPU.
        parallel = joblib.Parallel(
            processes, return_as="generator", batch_size=1, pre_dispatch="all"
        )
        for result in parallel(joblib.delayed(part)() for part in work):
            advance(1)
            yield result


def _cluster_if_any(scheduler: str | None) -> AbstractContextManager[None]:
    if not scheduler:
        return nullcontext()
    try:
        from fmrec.trainer import cluster
    except ImportError as error:
        raise FmrecError(f"--scheduler needs {error.name}: install fmrec[cluster]") from error
    return cluster.connected(scheduler)
