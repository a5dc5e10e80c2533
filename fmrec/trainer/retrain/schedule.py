"""Runs the retrain job at the times of a cron expression.

`fmrec up` imports this into the service, so it imports nothing that trains.
"""

import math
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from fmrec.errors import FmrecError
from fmrec.progress import log
from fmrec.store.models import ModelStore
from fmrec.store.retrains import Lease
from fmrec.trainer.retrain.early import EarlyRetrains

OFF = "off"  # the schedule with no times
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_NICENESS = 15  # of a retrain, so that the service keeps the CPU
_CHECK_SECONDS = 1  # on the clock, which a sleeping laptop does not stop, and on `early`
_EXIT_CHECK_SECONDS = 0.2
_RENEWAL_SECONDS = 5  # of the lease that tells the service that this scheduler is running
_BUCKET_RENEWAL_SECONDS = 60  # each write to a bucket is billed
_RENEWALS_A_LEASE = 3


def following(expression: str, moment: float) -> float:
    """The first time after `moment` that the expression names, both in epoch seconds.

    The expression is in local time, as the system's clock reads `TZ`. A time that the clocks
    repeat counts only the first time, and one that they skip comes as much later as they jumped.
    """
    wall_clock = datetime.fromtimestamp(moment)
    try:
        for named in CronSim(_ALIASES.get(expression, expression), wall_clock):
            first_occurrence = named.replace(fold=0).timestamp()
            if first_occurrence > moment:
                return first_occurrence
    except CronSimError as error:
        raise FmrecError(f"--schedule {expression!r} is no cron expression ({error})") from error
    raise FmrecError(f"--schedule {expression!r} is no cron expression with a next time")


class Schedule:
    """Each run is a process of its own, whose crash or memory cannot hurt this one.

    `arguments` go to `fmrec retrain`, and `env` is added to its environment. With the expression
    `OFF`, it only waits to be stopped. Otherwise `early` may bring a retrain forward.
    """

    def __init__(
        self,
        expression: str,
        store: ModelStore,
        arguments: Sequence[str],
        env: Mapping[str, str],
        early: EarlyRetrains | None = None,
    ) -> None:
        self._early = early
        self._expression = expression
        self._store = store
        # -P keeps the working folder's own modules from shadowing ours.
        program = [sys.executable, "-P", "-m", "fmrec"]
        self._command = [*program, "retrain", "--schedule", OFF, *arguments]
        self._env = {**os.environ, **env}
        self._name = secrets.token_hex(8)
        self._renewal_seconds = _BUCKET_RENEWAL_SECONDS if store.cache else _RENEWAL_SECONDS
        self._renewed_at = -math.inf
        self.stopping = threading.Event()
        if expression != OFF:
            self._next_time()  # A bad expression fails at start-up.

    def run(self) -> None:
        """Until `stopping` is set. A time that passes during a run is skipped."""
        if self._expression == OFF:
            self.stopping.wait()
            return
        try:
            while not self.stopping.is_set():
                self._wait_until(self._next_time())
                if not self.stopping.is_set():
                    self._retrain()
        finally:
            with suppress(OSError):
                self._store.retrains.set_lease(self._name, None)

    def _next_time(self) -> float:
        return following(self._expression, time.time())

    def _wait_until(self, due: float) -> None:
        self._renewed_at = -math.inf
        while not self.stopping.is_set():
            self._renew_lease(due, retraining=False)
            seconds_left = due - time.time()
            if seconds_left <= 0 or (self._early and self._early.is_due()):
                return
            self.stopping.wait(min(seconds_left, _CHECK_SECONDS))

    def _retrain(self) -> None:
        self._renewed_at = -math.inf
        with subprocess.Popen(self._command, env=self._env, stdout=sys.stderr) as process:
            with suppress(AttributeError, OSError):  # Not every system has priorities.
                os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
            try:
                while process.poll() is None and not self.stopping.is_set():
                    self._renew_lease(self._next_time(), retraining=True)
                    self.stopping.wait(_EXIT_CHECK_SECONDS)
            finally:
                process.terminate()
        # A retrain notes its own outcome, unless it is killed.
        if process.returncode < 0 and not self.stopping.is_set():
            signal = -process.returncode
            log.warning("The retrain was killed by signal %s, perhaps for want of memory", signal)
            with suppress(OSError):
                self._store.retrains.note("failed", f"it was killed by signal {signal}")

    def _renew_lease(self, due: float, retraining: bool) -> None:
        """Unless that was done lately."""
        now = time.time()
        if 0 <= now - self._renewed_at < self._renewal_seconds:
            return
        self._renewed_at = now
        lease = Lease(
            next_retrain=datetime.fromtimestamp(due, UTC).astimezone().isoformat(),
            retraining=retraining,
            until=now + _RENEWALS_A_LEASE * self._renewal_seconds,
        )
        with suppress(OSError):
            self._store.retrains.set_lease(self._name, lease)
