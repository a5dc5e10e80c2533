"""When the softmax stops, and how a fit carries on from another."""

import numpy as np
import pytest

from fmrec.solvers.threads import worker_pool
from fmrec.trainer.data import dataset
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import ranking_fit
from fmrec.trainer.ranking.softmax import constants
from fmrec.trainer.ranking.softmax.trainer import Softmax
from fmrec.trainer.ranking.training_set import TrainingSet
from tests import planted


@pytest.fixture(scope="module")
def data():
    return TrainingSet.of(dataset.load(planted.ratings(), Options(items=planted.items())))


@pytest.mark.parametrize(
    ("ndcgs", "rival", "is_long", "run", "kept"),
    [
        ([0.1, 0.2, 0.201, 0.2, 0.3], 0, False, 4, 4),
        ([0.1, 0.2, 0.15, 0.14, 0.3], 0, False, 4, 2),
        ([0.1, 0.2, 0.3], 0, True, 2, 2),
        ([0.1, 0.11, 0.3], 0.5, False, 2, 2),
        ([0.1, 0.3, 0.4, 0.45, 0.45, 0.45, 0.5], 0.5, False, 6, 6),
    ],
    ids=["plateau", "overfit", "long", "hopeless", "catching up"],
)
def test_it_stops_when_more_epochs_buy_nothing(data, ndcgs, rival, is_long, run, kept):
    remaining = iter(ndcgs)
    with worker_pool(1) as pool:
        config, _, curve = ranking_fit._softmax(
            data, lambda _: np.array([next(remaining)]), rival, is_long, 0, pool
        )
    assert curve == ndcgs[:run]
    assert config.epochs == kept


def test_a_resumed_fit_starts_from_the_same_model_at_its_rank(data, monkeypatch):
    monkeypatch.setattr(constants, "RESUMED_SHARE", 1)
    with worker_pool(1) as pool:
        monkeypatch.setattr(constants, "WIDE_FROM", 1)
        trainer = Softmax(data, 0, pool)
        trainer.epoch()
        start = trainer.model()
        monkeypatch.setattr(constants, "WIDE_FROM", 10**6)
        resumed = Softmax(data, 1, pool, start).model()
        fresh = Softmax(data, 1, pool).model()

    assert start.history.shape[1] == constants.WIDE_RANK
    assert fresh.history.shape[1] == constants.RANK
    np.testing.assert_allclose(resumed.fm.V, start.fm.V, atol=1e-5)
    np.testing.assert_allclose(resumed.history, start.history, atol=1e-5)
    np.testing.assert_allclose(resumed.gates, start.gates, atol=1e-5)
