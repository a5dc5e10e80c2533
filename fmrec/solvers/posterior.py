"""The posterior mean of an FM, as one FM, in memory that does not grow with the samples."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from fmrec.arrays import Floats
from fmrec.fm.formula import FM
from fmrec.fm.link import Link
from fmrec.fm.predictor import Predictor

_SPARE_RANK = 4  # the posterior mean's rank is twice the samples', plus this


class PosteriorMean:
    """Averaging V would be wrong: each sample's V is defined only up to rotation.

    Scores depend on V V', and the sum of those is S S' for the samples laid side by side, S. So
    samples are appended to S, and whenever it is full S is cut back to its `rank` leading singular
    directions.
    """

    def __init__(self, columns: int, factors: int, rank: int) -> None:
        self.count = 0
        self._rank = rank
        self._w0_sum = 0.0
        self._w_sum = np.zeros(columns)
        self._stack = np.zeros((columns, rank + 2 * factors), np.float32, order="F")  # S
        self._used = 0  # how much of S's width is filled

    def add(self, sample: FM) -> None:
        """Count a sample, whose V is (columns, factors)."""
        factors = sample.V.shape[1]
        self._stack[:, self._used : self._used + factors] = sample.V
        self._used += factors
        if self._used + factors > self._stack.shape[1]:  # no room for the next
            self._stack[:, : self._rank] = self._leading()
            self._used = self._rank
        self._w0_sum += sample.w0
        self._w_sum += sample.w
        self.count += 1

    def mean(self) -> FM:
        """The FM whose V V' is about the samples' mean. Its V is (columns, at most rank)."""
        V = np.ascontiguousarray(self._leading()) / np.float32(np.sqrt(self.count))
        w = (self._w_sum / self.count).astype(np.float32)
        return FM(self._w0_sum / self.count, w, V)

    def _leading(self) -> Floats:
        """(columns, at most rank): S along its leading singular directions."""
        stack = self._stack[:, : self._used]
        if self._used <= self._rank:
            return stack
        _, directions = np.linalg.eigh(stack.T @ stack)  # the weakest comes first
        strongest = directions[:, ::-1][:, : self._rank]
        # stack @ strongest, transposed twice to come out in S's column-major order.
        leading: Floats = (strongest.T @ stack.T).T
        return leading


def with_rank(fm: FM, rank: int) -> FM:
    """The nearest FM of that rank: V along its leading directions, or with zeros added."""
    columns, given = fm.V.shape
    if given <= rank:
        return FM(fm.w0, fm.w, np.pad(fm.V, ((0, 0), (0, rank - given))))
    reduced = PosteriorMean(columns, given, rank)
    reduced.add(fm)
    return reduced.mean()


def mean_rank(factors: int) -> int:
    """The most columns that V has in the posterior mean of samples with that many factors."""
    return 2 * factors + _SPARE_RANK if factors > 0 else 0


def merged(chains: Sequence[Predictor]) -> Predictor:
    """Independent chains' posterior means as one, with as many draws as one chain has."""
    first = chains[0]
    if len(chains) == 1:
        return first
    columns, rank = first.fm.V.shape
    posterior = PosteriorMean(columns, rank, rank)
    for chain in chains:
        posterior.add(chain.fm)
    link = Link(
        x=np.mean([chain.link.x for chain in chains], axis=0),
        y=np.mean([chain.link.y for chain in chains], axis=0),
        cuts=np.mean([chain.link.cuts for chain in chains], axis=0),
        levels=first.link.levels,
    )
    # The chains take turns to give a draw.
    draws = tuple(chains[turn % len(chains)].draws[turn] for turn in range(len(first.draws)))
    return Predictor(
        fm=posterior.mean(),
        link=link,
        noise=fmean(chain.noise for chain in chains),
        spread=np.mean([chain.spread for chain in chains], axis=0),
        draws=draws,
    )
