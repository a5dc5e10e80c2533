"""The softmax trainer against plain NumPy."""

import numpy as np
import pytest

from fmrec.data.attributes import NO_FEATURES
from fmrec.solvers.threads import worker_pool
from fmrec.trainer.data import dataset
from fmrec.trainer.options import Options
from fmrec.trainer.ranking.softmax import constants, kernels, rmsprop
from fmrec.trainer.ranking.softmax.sampling import Batch, Sampler, inclusion_chances
from fmrec.trainer.ranking.softmax.step import WEIGHTS
from fmrec.trainer.ranking.softmax.trainer import Softmax
from fmrec.trainer.ranking.spectral import Spectral
from fmrec.trainer.ranking.training_set import TrainingSet
from tests import planted


@pytest.fixture(scope="module")
def data():
    return TrainingSet.of(dataset.load(planted.ratings(), Options(items=planted.items())))


def loss(parameters, data, positions):
    """The full softmax over unseen items, scored by the serving code."""
    model = parameters.model(parameters.values)
    total = 0.0
    for position in positions:
        user = data.users[position]
        past = slice(data.starts[user], position)
        ahead = slice(position, min(data.starts[user + 1], position + len(WEIGHTS)))
        events = model.event_vectors(
            model.history[data.items[past]], data.tastes[past], data.times[past]
        )
        scores = model.fm.score_each(0, model.query(events, NO_FEATURES).astype(float))
        scores[data.items[past]] = -np.inf
        weights = WEIGHTS[np.arange(ahead.stop - position), data.tastes[ahead]]
        total += weights @ (np.logaddexp.reduce(scores) - scores[data.items[ahead]])
    return total


def test_one_step_follows_the_gradient_of_the_served_model(data, monkeypatch):
    monkeypatch.setattr(constants, "UNTIMED_SHARE", 0)
    monkeypatch.setattr(constants, "SHORT_SHARE", 0)
    gradients = {}

    def record(dense, gradient, update):
        gradients[id(dense.value)] = gradient

    monkeypatch.setattr(rmsprop.Dense, "apply", record)
    rng = np.random.default_rng(0)
    positions = np.array([0, 5, 23, 30, 47, 100])
    every_item = np.arange(len(data.counts), dtype=np.int32)

    with worker_pool(2) as pool:
        trainer = Softmax(data, 0, pool)
        values = trainer.parameters.values
        for value in values:
            value += rng.normal(0, 0.1, value.shape).astype(np.float32)
        before = values.own.copy()
        negatives = np.tile(every_item, (3, 1))  # three blocks of two rows
        trainer.stepper.step(Batch(trainer.sampler.rows(positions), negatives))
    moved = values.own - before
    values.own[:] = before

    def slope(value, direction):
        """The loss's derivative along `direction`, by central differences."""
        original = value.copy()
        value[:] = original + 0.01 * direction
        above = loss(trainer.parameters, data, positions)
        value[:] = original - 0.01 * direction
        below = loss(trainer.parameters, data, positions)
        value[:] = original
        return (above - below) / 0.02

    for value in (values.shared, values.user, values.by_lag, values.by_taste, values.by_gap):
        direction = rng.normal(0, 0.3, value.shape).astype(np.float32)
        found = (gradients[id(value)] * direction).sum()
        assert found == pytest.approx(slope(value, direction), rel=0.02, abs=2e-3)

    # RMSprop's first step is the gradient over its root mean square, for each half of the row.
    item = data.items[4]
    axes = np.eye(2 * trainer.parameters.rank, dtype=np.float32)
    halves = np.array([slope(values.own[item], axis) for axis in axes]).reshape(2, -1)
    roots = np.sqrt((halves**2).mean(axis=1, keepdims=True))
    expected = -trainer.stepper.rate * halves / (roots + constants.EPSILON)
    assert moved[item] == pytest.approx(expected.ravel(), abs=2e-4)


def test_ties_are_shuffled_among_themselves():
    tied = np.array([0, 0, 1, 2, 0], np.int32)
    times = np.array([1, 2, 2, 2, 3])
    rng = np.random.default_rng(0)
    orders = set()
    for _ in range(100):
        items = np.arange(5, dtype=np.int32)
        tastes = np.arange(5, dtype=np.int8)
        events = kernels.Events(items=items, tastes=tastes, times=times)
        kernels.shuffle_ties(events=events, tied=tied, uniform=rng.random(5, np.float32))
        assert (items == tastes).all()
        assert (items[0], items[4]) == (0, 4)
        orders.add(tuple(items))
    assert len(orders) == 6


def batches(sampler, epochs):
    return [batch for _ in range(epochs) for stretch in sampler.epoch() for batch in stretch]


def test_rows_drawn_in_runs_keep_their_chances(data, monkeypatch):
    monkeypatch.setattr(constants, "FEWEST_RUNS", len(data.items) // 8)
    sampler = Sampler(data, np.random.default_rng(0))
    drawn = [batch.rows for batch in batches(sampler, epochs=20)]

    history_lengths = np.concatenate([rows.positions - rows.begin for rows in drawn])
    frequencies = np.bincount(history_lengths) / (20 * planted.USERS)
    assert frequencies == pytest.approx(sampler.row_chances[:24], abs=0.03)
    users_per_row = [len(np.unique(rows.begin)) / len(rows.begin) for rows in drawn]
    assert np.mean(users_per_row) < 0.2


def test_negatives_are_distinct_and_drawn_with_the_chances_that_correct_them(data, monkeypatch):
    monkeypatch.setattr(constants, "NEGATIVES", 30)
    sampler = Sampler(data, np.random.default_rng(0))
    samples = np.vstack([batch.negatives for batch in batches(sampler, epochs=40)])

    assert all(len(set(sample)) == 30 for sample in samples.tolist())
    frequencies = np.bincount(samples.ravel(), minlength=len(data.counts)) / len(samples)
    assert frequencies == pytest.approx(sampler.negative_chances, abs=0.04)


def test_inclusion_chances_add_up_and_never_pass_one():
    chances = inclusion_chances(np.array([100.0, 1, 50, 2, 1]), 3)
    assert chances == pytest.approx([1, 0.25, 1, 0.5, 0.25])


def test_both_losses_give_one_model_on_any_number_of_threads(data):
    def candidate_vectors(threads):
        with worker_pool(threads) as pool:
            trainer = Softmax(data, 0, pool)
            trainer.epoch()
            squared = Spectral(data, 0, pool).model(ridge=4, damping=0.1)
            return trainer.model().fm.V.tolist(), squared.fm.V.tolist()

    assert candidate_vectors(threads=1) == candidate_vectors(threads=3)
