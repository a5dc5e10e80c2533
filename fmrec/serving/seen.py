"""What `seen()` means in a condition."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fmrec.arrays import Ints
from fmrec.data.feedback import Feedback, as_kind, is_purchase
from fmrec.data.history import NO_KIND, History
from fmrec.data.ids import as_id
from fmrec.serving.catalogue import LiveCatalogue


@dataclass(frozen=True)
class SeenInHistory:
    """A `SeenItems`. `events` gives the history again, as {item_id, event?}, which is slower."""

    history: History
    feedback: Feedback
    catalogue: LiveCatalogue
    events: Callable[[], Iterable[Mapping[str, Any]]]
    known_kinds: Callable[[], set[str]]

    def __call__(self, kind: str | None) -> Ints:
        history = self.history
        if kind is None:
            return history.items
        kinds = history.column("kinds")
        items: Ints = history.items[kinds == self.feedback.numbers([kind])[0]]
        if len(items) and kind not in self.feedback.kinds:
            # Kinds that the model lacks share a number, so they are told apart by name.
            own = [event for event in self.events() if as_kind(event.get("event")) == kind]
            named = self.catalogue.numbers(as_id(event["item_id"]) for event in own)
            items = np.intersect1d(items, named)
        if is_purchase(kind):
            # An export of orders names no kinds, since every line is a purchase or a return.
            # That still holds once a retrain has taken in posted events that have kinds.
            is_plain = (kinds == NO_KIND) & np.isnan(history.ratings)
            is_bought = is_plain & (self.feedback.strengths(history) > 0)
            items = np.concatenate([items, history.items[is_bought]])
        return items
