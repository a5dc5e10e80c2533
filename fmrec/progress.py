"""Progress on standard error: a bar on a terminal, plain log lines elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("fmrec")
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(label: str | None, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount done. Silent without a label or INFO logging."""
    if label is None or not log.isEnabledFor(logging.INFO):
        yield lambda _: None
    elif sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=label, total=total, unit=f" {unit}", unit_scale=unit == "bytes") as bar:
            yield bar.update
    else:
        started = reported = time.monotonic()
        done = 0

        def advance(amount: int) -> None:
            nonlocal done, reported
            done += amount
            if time.monotonic() - reported > _SECONDS_BETWEEN_LINES:
                reported = time.monotonic()
                log.info("%s: %s of %s %s", label, done, total or "?", unit)

        yield advance
        log.info("%s: %s %s in %.1f s", label, done, unit, time.monotonic() - started)
