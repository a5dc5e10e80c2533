"""A user's place in the rating FM, from their ratings alone and with no retraining."""

from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Floats
from fmrec.formula import FM
from fmrec.predictor import Predictor

_NEWTON_STEPS = 5


@dataclass(frozen=True)
class UserPrior:
    """A user's [w, v] is Gaussian with this precision.

    Its mean is what their attributes give, plus [summary of the items they rated, 1] @ by_summary.
    """

    by_summary: Floats
    precision: Floats


def summary(items: Floats) -> Floats:
    """Which items someone rated says something of their taste, whatever the ratings were."""
    return np.asarray(items.sum(axis=0) / np.sqrt(len(items)))


def solve(predictor: Predictor, prior: UserPrior, start: Floats, items: FM, y: Floats, linear: bool) -> Floats:
    """The most probable [w, v] given ratings y of `items`; `start` is what attributes alone give.

    With a `linear` link that is one ridge regression, and otherwise a few Gauss-Newton steps.
    """
    if not len(y):
        return start
    H = np.column_stack([items.w, items.V])
    mean = theta = start + summary(H) @ prior.by_summary[:-1] + prior.by_summary[-1]
    H[:, 0] = 1
    for _ in range(1 if linear else _NEWTON_STEPS):
        weights, pulls = predictor.linearised(items.score_each(theta[0], theta[1:], slice(None)), y)
        curvature = prior.precision + (H.T * weights.astype(np.float32)) @ H
        theta = theta + np.linalg.solve(curvature, pulls @ H - prior.precision @ (theta - mean))
    return np.asarray(theta, np.float32)
