"""How retraining last went, and what running schedulers have promised.

Each scheduler holds a lease that it renews, so the promise of one that was killed lapses.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TypedDict

import msgspec

from fmrec.store.storage import Storage

_FILE = "retrain.json"


class Lease(TypedDict):
    """`next_retrain` is in ISO 8601, and `until` in epoch seconds."""

    next_retrain: str
    retraining: bool
    until: float


@dataclass(frozen=True)
class RetrainStatus:
    """`last_retrain` has outcome, reason and finished_at. `outcomes` has a count of each."""

    last_retrain: dict[str, str] | None = None
    outcomes: dict[str, int] = field(default_factory=dict)
    schedulers: dict[str, Lease] = field(default_factory=dict)

    def leases(self) -> dict[str, Lease]:
        """Those that have not lapsed, by scheduler."""
        now = time.time()
        return {name: lease for name, lease in self.schedulers.items() if lease["until"] > now}

    def next_retrain(self) -> str | None:
        """The earliest time that a running scheduler is waiting for."""
        moments = [lease["next_retrain"] for lease in self.leases().values()]
        return min(moments, key=datetime.fromisoformat, default=None)

    def is_retraining(self) -> bool:
        """Whether a scheduled retrain is under way."""
        return any(lease["retraining"] for lease in self.leases().values())


class Retrains:
    """The status, as a file beside the model versions. A damaged one reads as empty."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def status(self) -> RetrainStatus:
        return _parsed(self._storage.read(_FILE))

    def note(self, outcome: str, reason: str) -> None:
        """Record a retrain that has just ended, and count its outcome."""
        finished_at = datetime.now(UTC).isoformat(timespec="seconds")
        last = {"outcome": outcome, "reason": reason, "finished_at": finished_at}

        def counted(status: RetrainStatus) -> RetrainStatus:
            count = status.outcomes.get(outcome, 0) + 1
            return replace(status, last_retrain=last, outcomes=status.outcomes | {outcome: count})

        self._update(counted)

    def set_lease(self, scheduler: str, lease: Lease | None) -> None:
        """Renew a scheduler's lease, or with None give it up."""

        def renewed(status: RetrainStatus) -> RetrainStatus:
            leases = status.leases()
            leases.pop(scheduler, None)
            if lease:
                leases[scheduler] = lease
            return replace(status, schedulers=leases)

        self._update(renewed)

    def _update(self, change: Callable[[RetrainStatus], RetrainStatus]) -> None:
        self._storage.update(_FILE, lambda content: msgspec.json.encode(change(_parsed(content))))


def _parsed(content: bytes | None) -> RetrainStatus:
    try:
        return msgspec.json.decode(content or b"", type=RetrainStatus)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return RetrainStatus()
