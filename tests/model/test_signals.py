"""Served scores and lists, against the formula written as plain loops over every item."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.data.times import DAY, JUST_NOW
from fmrec.model.bounds import Bounds
from fmrec.model.metadata import Blend
from fmrec.serving import eligibility, posted_history
from fmrec.store.event_log import EventLog
from fmrec.trainer.ranking import shortcuts
from tests import plain_signals
from tests.planted import START

LATER = START + 300 * DAY
CHANGES = [
    Change("event", "1", "5", timestamp=LATER),
    Change("event", "1", "122", timestamp=LATER + DAY, event="view"),
    Change("event", "1", "9", timestamp=LATER + 2 * DAY, event="dislike"),
    Change("event", "ada", "6", timestamp=LATER),
    Change("event", "ada", "10", timestamp=LATER + 60),
]
ASKED = {
    "a trained user": {"user_id": "0"},
    "with posted events": {"user_id": "1"},
    "a new user": {"user_id": "ada"},
    "a posted history": {"history": ["3", {"item_id": "7", "event": "view"}, "11"]},
    "a user and a history": {"user_id": "2", "history": ["14", "2"]},
}


def with_every_signal(model):
    """A weight of either sign on each signal, so that none goes untested for having none."""
    signals = model.ranking.signals
    rng = np.random.default_rng(0)
    names = (*signals.neighbour_names, *signals.own_names)
    weights, basket_weights = (
        dict(zip(names, rng.normal(0.3, 0.5, len(names)).tolist(), strict=True)) for _ in range(2)
    )
    signals = replace(signals, blend=Blend(weights, basket_weights))
    ranking = replace(model.ranking, signals=signals, queries=None, heads=None)
    return replace(model, ranking=shortcuts.added(model, ranking))


@pytest.fixture(params=["recommender", "grocer", "web_shop"])
def model(request):
    return request.getfixturevalue(request.param).model


@pytest.fixture
def event_log(model, tmp_path):
    with closing(EventLog(tmp_path / "db")) as log:
        log.append(model.metadata.dataset, [(change, None) for change in CHANGES])
        yield log


@pytest.fixture(autouse=True)
def short_heads(monkeypatch):
    """So that, on these small catalogues too, some lists need more than the stored head."""
    monkeypatch.setattr(shortcuts, "_NEW_IN_A_HEAD", 12)


def with_bounds(model):
    ranking = model.ranking
    return replace(model, ranking=replace(ranking, bounds=Bounds.of(ranking.fm, ranking.queries)))


def query_of(recommender, user_id="nobody", history=()):
    query = recommender.query(user_id)
    return posted_history.extend(query, history, recommender.catalogue, recommender.model)[0]


def plain_scores(recommender, query):
    """(items,)."""
    ranking = recommender.model.ranking
    signals = ranking.signals
    history = query.history
    strengths = recommender.model.feedback.strengths(history)
    # As a changed query, so that nothing stored is used.
    p = recommender.catalogue.scorers.ranking.vector(query.with_history(history))
    is_basket = signals.habits.baskets and history.times[-1] == JUST_NOW
    weights = signals.blend.basket_weights if is_basket else signals.blend.weights
    by_neighbours = plain_signals.of_neighbours(signals, history, strengths)

    scores = []
    for item, (w, v) in enumerate(zip(ranking.fm.w, ranking.fm.V, strict=True)):
        features = {name: values[item] for name, values in by_neighbours.items()}
        if item in history.items and signals.habits.revisits:
            own = plain_signals.of_own_item(history, strengths, item)
            own |= features | {"vectors": p @ v}
            own |= dict(zip(signals.item_names, signals.item_signals[item], strict=True))
            features |= {f"own.{name}": x for name, x in own.items()}
        elif item in history.items:  # It is listed only if asked for, and then by its vector.
            features = {}
        scores.append(w + p @ v + sum(weights[name] * x for name, x in features.items()))
    scores = np.array(scores)
    if ranking.borrowers:
        for lender, correction in enumerate(scores - ranking.fm.score_each(0, p)):
            borrowers, shares = ranking.borrowers.row(lender)
            scores[borrowers] += shares * correction
    return scores


def assert_is_the_top(entries, recommender, scores, left_out, n):
    items = recommender.catalogue.numbers([entry["item_id"] for entry in entries])
    served = [entry["score"] for entry in entries]
    assert len(set(items) - set(left_out)) == len(items)
    assert served == pytest.approx(scores[items], abs=1e-3)
    assert served == pytest.approx(np.sort(np.delete(scores, left_out))[::-1][:n], abs=1e-3)


@pytest.mark.parametrize("bounded", [False, True])
def test_lists_are_the_top_of_the_plain_scores(model, event_log, bounded):
    model = with_every_signal(model)
    recommender = Recommender(with_bounds(model) if bounded else model, event_log=event_log)
    for asked in ASKED.values():
        query = query_of(recommender, **asked)
        scores = plain_scores(recommender, query)
        for n, include_seen in ((5, None), (5, False), (1000, None), (1000, True)):
            entries = recommender.recommend(n=n, include_seen=include_seen, **asked)
            left_out = eligibility.left_out(model, query.history, include_seen)
            assert_is_the_top(entries, recommender, scores, left_out, n)


@pytest.mark.parametrize("bounded", [False, True])
def test_a_narrow_list_has_the_signals_that_a_stored_head_lacks(model, bounded):
    model = with_every_signal(model)
    assert 12 <= np.median(np.diff(model.ranking.heads.starts)) < len(model.items.ids) / 2
    recommender = Recommender(with_bounds(model) if bounded else model)
    ids = np.array(model.items.ids.tolist())
    rng = np.random.default_rng(0)
    for user in ("0", "1", "2", "3"):
        scores = plain_scores(recommender, recommender.query(user))
        for size in (3, 10, 40):
            candidates = rng.choice(len(ids), size, replace=False)
            others = np.setdiff1d(np.arange(len(ids)), candidates)
            entries = recommender.recommend(user, 3, candidates=ids[candidates], include_seen=True)
            assert_is_the_top(entries, recommender, scores, others, 3)


def test_every_way_of_asking_gives_one_score(model, event_log):
    recommender = Recommender(with_every_signal(model), event_log=event_log)
    users = ["0", "1", "ada"]
    for user, ranked in zip(users, recommender.recommend_many(users, 1000), strict=True):
        entries = recommender.recommend(user, 1000)
        scores = [entry["score"] for entry in entries]
        items = recommender.catalogue.numbers([entry["item_id"] for entry in entries])
        scorer = recommender.catalogue.scorers.ranking
        assert ranked.scores == pytest.approx(scores, abs=1e-3)
        assert scorer.score(recommender.query(user), items) == pytest.approx(scores, abs=1e-3)


def test_an_explanations_parts_add_up_to_the_listed_score(model, event_log):
    recommender = Recommender(with_every_signal(model), event_log=event_log)
    for user in ("0", "1", "ada"):
        for entry in recommender.recommend(user, 1000, include_seen=True)[::3]:
            explained = recommender.explain(user, entry["item_id"])
            parts = sum(each["value"] for each in explained["contributions"])
            assert explained["base"] + parts == pytest.approx(entry["score"], abs=1e-3)
            assert explained["score"] == pytest.approx(entry["score"], abs=1e-3)


def test_an_item_that_was_added_since_training_can_be_in_a_history(model):
    recommender = Recommender(with_bounds(with_every_signal(model)))
    recommender.state.catalogue = recommender.catalogue.with_changes({"new": {"title": "New"}})
    entries = recommender.recommend("0", 1000, history=["new"], include_seen=True, explain=True)
    assert len(entries) == len(recommender.catalogue)
    assert np.isfinite([entry["score"] for entry in entries]).all()
