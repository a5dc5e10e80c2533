"""What a solver returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Floats
from fmrec.formula import FM
from fmrec.link import Link


@dataclass(frozen=True)
class Predictor:
    """An FM with its link. `noise` is the variance of a typical outcome around its score.

    MCMC adds a few `draws` from the posterior, which give each score's own variance, and `spread`,
    each column's factor on the noise: some users rate more erratically than others.
    """

    fm: FM
    link: Link
    noise: float
    spread: Floats
    draws: tuple[FM, ...] = ()

    def variance(self, score: Callable[[FM], Floats]) -> Floats:
        """The posterior variance of the scores that `score` computes from an FM."""
        mean = score(self.fm)
        return sum(((score(draw) - mean) ** 2 for draw in self.draws), np.zeros(len(mean))) / max(len(self.draws), 1)

    def linearised(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The curvature and the slope of each outcome's log-likelihood by its score (Gauss-Newton)."""
        link, noise = self.link, np.full(len(y), max(self.noise, 1e-6))
        if len(link.x) == 2:  # the identity, but for clipping
            return 1 / noise, (y - scores) / noise
        expected, slopes = link(scores), (link(scores + 0.05) - link(scores - 0.05)) * 10
        variances = 1e-3 + (link.deviation(scores, noise) ** 2 if len(link.cuts) else expected * (1 - expected))
        return slopes**2 / variances, slopes * (y - expected) / variances

    def rescaled(self, scale: float, shift: float) -> "Predictor":
        """The regression model of scale * y + shift."""
        low, high = self.link.y * scale + shift
        return Predictor(
            self.fm.rescaled(scale, shift),
            Link.clipped(low, high),
            self.noise * scale**2,
            self.spread,
            tuple(draw.rescaled(scale, shift) for draw in self.draws),
        )
