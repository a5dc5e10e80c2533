"""A user's place in the rating FM, from their ratings alone and with no retraining."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fmrec.arrays import Floats
from fmrec.formula import FM
from fmrec.predictor import Predictor

_NEWTON_STEPS = 2


@dataclass(frozen=True)
class UserPrior:
    """A user's [w, v] is Gaussian with this covariance.

    Its mean is what their attributes give, plus [summary of the items they rated, 1] @ by_summary.
    """

    by_summary: Floats
    covariance: Floats

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(self.covariance)


def summary(items: Floats) -> Floats:
    """Which items someone rated says something of their taste, whatever the ratings were."""
    return np.asarray(items.sum(axis=0) * len(items) ** -0.5)


def solve(predictor: Predictor, prior: UserPrior, start: Floats, items: FM, y: Floats) -> Floats:
    """The most probable [w, v] given ratings y of `items`; `start` is what attributes alone give.

    With a linear link that is one ridge regression, and otherwise a few Gauss-Newton steps.
    """
    if not len(y):
        return start
    H = np.concatenate([items.w[:, None], items.V], axis=1)
    mean = start + summary(H) @ prior.by_summary[:-1] + prior.by_summary[-1]
    H[:, 0] = 1
    link, expected = predictor.link, H @ mean + items.w + items.w0
    # As in fitting a GLM, the first step is taken from near the ratings, where the link is not flat.
    scores = np.interp(0.75 * y + 0.125 * (link.y[0] + link.y[-1]), link.y, link.x)
    # Few ratings are solved for in their own, smaller space.
    spread = prior.covariance @ H.T if len(y) < len(mean) else None
    for _ in range(1 if link.linear else _NEWTON_STEPS):
        weights, pulls = predictor.linearised(scores, y)
        gaps = scores - expected + pulls / weights
        if spread is None:
            weighted = H.T * weights.astype(np.float32)
            shift = np.linalg.solve(prior.precision + weighted @ H, weighted @ gaps)
        else:
            shift = spread @ np.linalg.solve(H @ spread + np.diag(1 / weights), gaps)
        scores = expected + H @ shift
    return np.asarray(mean + shift, np.float32)
