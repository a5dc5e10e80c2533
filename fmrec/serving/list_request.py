"""A request for a user's list, and the steps from it to the list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fmrec.data.attributes import Value
from fmrec.data.experiments import Baseline
from fmrec.data.ids import UNKNOWN
from fmrec.serving import baselines, eligibility, explanations, lists, posted_history
from fmrec.serving.lists import Recommendations
from fmrec.serving.seen import SeenInHistory
from fmrec.serving.selection import Selection
from fmrec.serving.state import OnlineState


@dataclass(slots=True)
class UserListRequest(Selection):
    """The arguments of `Recommender.recommend`. Only an experiment's arm sets `baseline`."""

    user_id: str | None = None
    history: Sequence[str | int | Mapping[str, Any]] = ()
    attributes: Mapping[str, Value] | None = None
    context: Mapping[str, str] | None = None
    include_seen: bool | None = None
    sort: str = "score"
    explain: bool = False
    baseline: Baseline | None = None

    def answer(self, state: OnlineState) -> Recommendations:
        """From one version of the model."""
        model = state.model
        catalogue = state.catalogue
        query = state.query(self.user_id, catalogue)
        unknown: list[str] = []
        if len(self.history):
            query, unknown = posted_history.extend(query, self.history, catalogue, model)
        if self.attributes:
            query = query.with_features(model.users.attributes.encode(self.attributes))
        if self.context:
            query = query.with_context(self.context)

        repeats = self.baseline == "own"
        left_out = eligibility.left_out(model, query.history, self.include_seen, repeats)
        seen = None
        if self.filter or self.promote:
            events = partial(self._events, state)
            seen = SeenInHistory(query.history, model.feedback, catalogue, events, state.kinds)
        baseline = None
        if self.baseline:
            catalogue = state.trending.for_strangers(catalogue)
            baseline = baselines.scorer(self.baseline, catalogue, model.feedback, query.history)
        else:
            catalogue = state.catalogue_for(query, catalogue)
        sinking = state.sinking(self.user_id, catalogue)
        found = lists.recommend(
            catalogue, query, self, left_out, self.sort, seen, sinking, baseline
        )

        found.model_version = state.version
        if self.candidates:
            unknown += [id_ for id_ in self.candidates if catalogue.number(id_) == UNKNOWN]
        if unknown:
            found.unknown_items = list(dict.fromkeys(unknown))
        if self.explain:
            for entry in found:
                item = catalogue.number(entry["item_id"])
                entry["because"] = [] if baseline else explanations.reasons(catalogue, query, item)
        return found

    def _events(self, state: OnlineState) -> list[Mapping[str, Any]]:
        """The user's events, and those entries of a posted history that may have a kind."""
        stored = [] if self.user_id is None else state.events(self.user_id)
        return [*stored, *(entry for entry in self.history if isinstance(entry, Mapping))]
