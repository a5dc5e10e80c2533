"""The tables of item pairs, against dense matrices that are filled a pair at a time."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.optimize import nnls

from fmrec.reading.options import ReadOptions
from fmrec.solvers.threads import worker_pool
from fmrec.trainer.data import dataset
from fmrec.trainer.ranking import neighbour_kernels, tables
from fmrec.trainer.ranking.neighbour_kernels import Padded
from fmrec.trainer.ranking.training_set import TrainingSet
from tests.planted import START

ITEMS = 24


def training_set(rows):
    columns = ["user_id", "item_id", "timestamp", "order_id", "event"]
    return TrainingSet.of(dataset.load(pl.DataFrame(rows, columns, orient="row"), ReadOptions()))


@pytest.fixture(scope="module")
def data():
    """Orders of one to five lines, with repeats, bestsellers and a few dislikes."""
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(3, ITEMS + 3)
    rows = []
    for order in range(240):
        for item in rng.choice(ITEMS, rng.integers(1, 6), replace=False, p=odds / odds.sum()):
            kind = rng.choice(["purchase", "dislike"], p=[0.9, 0.1])
            rows.append((f"u{order % 60}", f"i{item}", START + 9000 * order, f"A{order}", kind))
    return training_set(rows)


@pytest.fixture
def pool():
    with worker_pool(2) as pool:
        yield pool


def dense(table):
    matrix = np.zeros((len(table.starts) - 1,) * 2)
    for row in range(len(matrix)):
        items, weights = table.row(row)
        assert len(set(items)) == len(items)
        matrix[row, items] = weights
    return matrix


def with_mean_one(matrix):
    return matrix / matrix[matrix > 0].mean()


def counted(data, runs, weight_of):
    """`runs` are arrays of events. `weight_of` takes a run's length and two positions in it."""
    interest = np.maximum(data.strengths, 0)
    sums = np.zeros((ITEMS, ITEMS))
    for run in runs:
        for a, b in permutations(range(len(run)), 2):
            amount = interest[run[a]] * interest[run[b]] * weight_of(len(run), a, b)
            sums[data.items[run[a]], data.items[run[b]]] += amount
    np.fill_diagonal(sums, 0)
    counts = np.bincount(data.items[np.concatenate(runs)])
    return sums / np.sqrt(np.outer(counts, counts))


def runs_of(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def counted_in_orders(data):
    return counted(data, runs_of(data.orders), lambda size, _a, _b: size**-tables._ORDER_DAMPING)


def test_together_counts_the_pairs_of_each_order(data, pool):
    expected = with_mean_one(counted_in_orders(data))
    assert dense(tables.together(data, pool)) == pytest.approx(expected, rel=1e-4)


def test_next_counts_what_follows_and_previous_is_its_mirror(data, pool):
    by_step = dict(enumerate(tables._BY_STEP, start=1))
    expected = counted(data, runs_of(data.users), lambda _, a, b: by_step.get(b - a, 0))
    expected = with_mean_one(expected)
    assert dense(tables.sequence(data, True, pool)) == pytest.approx(expected, rel=1e-4)
    assert dense(tables.sequence(data, False, pool)) == pytest.approx(expected.T, rel=1e-4)


def test_a_pruned_row_keeps_its_strongest_entries(data, pool, monkeypatch):
    monkeypatch.setattr(tables, "_TOGETHER_WIDTH", 4)
    found = dense(tables.together(data, pool))
    whole = counted_in_orders(data)
    assert (np.count_nonzero(found, axis=1) == 4).all()
    assert found == pytest.approx(with_mean_one(whole * (found > 0)), rel=1e-4)
    assert np.sort(found)[:, -4:] == pytest.approx(with_mean_one(np.sort(whole)[:, -4:]), rel=1e-4)


def test_pruned_tastes_are_the_strongest_of_the_whole_table(data, pool, monkeypatch):
    whole = dense(tables.taste(data, pool))
    monkeypatch.setattr(tables, "_TASTE_WIDTH", 3)
    found = dense(tables.taste(data, pool))
    assert not whole.diagonal().any()
    assert (np.count_nonzero(found, axis=1) == 3).all()
    assert found == pytest.approx(with_mean_one(whole * (found > 0)), rel=1e-4)
    assert np.sort(found)[:, -3:] == pytest.approx(with_mean_one(np.sort(whole)[:, -3:]), rel=1e-4)


def test_a_purchase_counts_in_full_toward_tastes_though_it_was_viewed_first(pool):
    events = [("a", "view"), ("b", "view"), ("c", "view"), ("a", "purchase"), ("b", "purchase")]
    rows = [
        (f"u{user}", item, START + second, None, kind)
        for user in range(5)
        for second, (item, kind) in enumerate(events)
    ]
    found = dense(tables.taste(training_set(rows), pool))
    assert found[0, 1] > 2 * found[0, 2] > 0


def test_a_huge_catalogue_gets_narrower_rows(data, pool, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_ENTRIES", 2 * ITEMS)
    for table in (tables.together(data, pool), tables.taste(data, pool)):
        assert np.diff(table.starts).max() == 2


def test_events_far_apart_in_a_huge_order_are_not_paired(pool, monkeypatch):
    monkeypatch.setattr(tables, "_ORDER_REACH", 3)
    data = training_set([("u", f"i{item}", START, "A", "purchase") for item in range(50)])
    lengths = np.diff(tables.together(data, pool).starts)
    assert lengths[data.items].tolist() == [3, 4, 5, *[6] * 44, 5, 4, 3]


def test_the_regression_is_non_negative_least_squares():
    rng = np.random.default_rng(0)
    X = rng.random((200, 10)) < rng.uniform(0.05, 0.6, (200, 1))
    X[:, 1] |= X[:, 0]
    G = (X.T.astype(float) @ X).astype(np.float32)
    diagonal = G.diagonal() + np.float32(3)
    np.fill_diagonal(G, 0)
    neighbours = np.argsort(-G, axis=1).astype(np.int32)[:, :-1].copy()
    gram = Padded(neighbours, np.take_along_axis(G, neighbours, axis=1))
    slopes = np.zeros_like(gram.weights)
    neighbour_kernels.regress_on_neighbours(gram, diagonal, 200, 0, 10, slopes)

    assert (slopes == 0).any()
    for item, others in enumerate(neighbours):
        A = np.vstack([X[:, others], np.sqrt(3) * np.eye(9)])
        expected, _ = nnls(A, np.append(X[:, item], np.zeros(9)))
        assert slopes[item] == pytest.approx(expected, abs=1e-4)


def test_a_context_lifts_what_is_chosen_more_often_in_it(data):
    values = np.where(data.items < 5, 0, np.arange(len(data.items)) % 2)
    table = tables.context(data, values, 2)
    prior = tables._CONTEXT_PRIOR
    interest = np.maximum(data.strengths, 0)
    shares = np.bincount(data.items, interest) / interest.sum()
    for value in (0, 1):
        counts = np.bincount(data.items, interest * (values == value))
        expected = np.log((counts + prior) / (shares * counts.sum() + prior))
        items, weights = table.row(value)
        assert items.tolist() == list(range(ITEMS))
        assert weights == pytest.approx(expected, abs=1e-4)
    assert table.row(0)[1][:5].min() > 0 > table.row(1)[1][:5].max()


def test_nearby_counts_only_each_users_latest_events(data, pool, monkeypatch):
    monkeypatch.setattr(tables, "_NEARBY_EVENTS", 5)
    latest = [run[-5:] for run in runs_of(data.users)]
    expected = counted(
        data, latest, lambda size, a, b: size**-tables._TASTE_DAMPING * abs(b - a) ** -0.5
    )
    assert dense(tables.nearby(data, pool)) == pytest.approx(with_mean_one(expected), rel=1e-4)
