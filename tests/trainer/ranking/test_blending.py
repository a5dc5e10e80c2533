"""When fitted weights take the place of the stock ones."""

import numpy as np
import pytest

from fmrec.trainer.ranking import blending
from fmrec.trainer.ranking.lambda_rank import Candidates

STOCK = np.array([1.0, 0.0])


def candidates(queries):
    """Two items a query. The first is the target, and the first feature says so."""
    features = np.tile(np.eye(2, dtype=np.float32), (queries, 1, 1))
    gains = np.tile(np.array([1, 0], np.float32), (queries, 1))
    return Candidates(features, np.ones((queries, 2), bool), gains, np.ones(queries))


@pytest.mark.parametrize(
    ("queries", "fitted", "chosen"),
    [(100, [2, 1], [1, 0]), (600, [2, 1], [2, 1]), (600, [1, 2], [1, 0])],
    ids=["a tie on few queries", "a tie on many", "a loss on many"],
)
def test_a_tie_goes_to_fitted_weights_only_on_many_queries(queries, fitted, chosen):
    found = blending._best(candidates(queries), ["a", "b"], STOCK, lambda _: np.array(fitted))
    assert list(found.weights.values()) == chosen
