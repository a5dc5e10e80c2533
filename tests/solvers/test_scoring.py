import numpy as np
import pytest

from fmrec.fm.formula import FM
from fmrec.solvers import scoring
from fmrec.solvers.design import canonical
from tests import planted


@pytest.mark.parametrize("factors", [0, 3, 14, 15, 40])
def test_the_kernel_scores_as_the_sum_over_pairs_does(factors):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 12)) * (rng.random((50, 12)) < 0.3)
    x[0] = 0
    fm = FM(0.5, rng.normal(size=12), rng.normal(0, 0.3, (12, factors)))
    expected = planted.naive_score(fm, x)
    assert scoring.scores(fm, canonical(x)) == pytest.approx(expected, abs=1e-5)


def test_rows_of_another_width_never_reach_the_kernel():
    fm = FM(0.0, np.zeros(2), np.zeros((2, 1)))
    with pytest.raises(ValueError, match="3 columns"):
        scoring.scores(fm, canonical(np.ones((1, 3))))
