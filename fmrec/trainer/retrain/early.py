"""When a retrain should not wait for the schedule.

The service imports this with the schedule, so it imports nothing that trains.
"""

from contextlib import suppress

from fmrec.errors import FmrecError
from fmrec.model.metadata import Metadata
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore

ENOUGH_EVENTS = 100  # With fewer, an FM would do no better than live popularity.
_GROWTH = 2  # After the first time, it trains whenever the events have multiplied by this,
_GROWN = 100_000  # until a model has this many. A night's events are then few beside them.


class EarlyRetrains:
    """One is due at once for a provisional model, and as a data set that started empty grows."""

    def __init__(self, store: ModelStore, event_log: EventLog) -> None:
        self._store = store
        self._event_log = event_log
        self._live: Metadata | None = None
        self._has_tried_provisional = False
        self._events_last_tried = 0

    def is_due(self) -> bool:
        """True once for each reason, whatever then comes of the retrain."""
        with suppress(FmrecError, OSError):  # The service reports what is out of reach.
            self._live = self._live or self._store.metadata(self._store.live().version)
            if self._live.provisional and not self._has_tried_provisional:
                self._has_tried_provisional = True
                return True
            return self._live.source.is_empty and self._has_grown(self._live)
        return False

    def _has_grown(self, live: Metadata) -> bool:
        known = max(live.data.rows, self._events_last_tried)
        if known >= _GROWN:
            return False
        events = self._event_log.counts(live.dataset).events
        wanted = _GROWTH * known if known >= ENOUGH_EVENTS else ENOUGH_EVENTS
        if events < wanted:
            return False
        self._events_last_tried = events
        return True
