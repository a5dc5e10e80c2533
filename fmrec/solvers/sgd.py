"""Stochastic gradient descent, plain and with adaptive regularisation (Rendle 2012).

For a row with score y and slope g (y - target for squared loss, sigmoid(y) - target for logistic),
each parameter in the row moves by -rate * (g h + l (theta - m)), where h = dy/dtheta and m is its
prior mean. In a mini-batch a parameter moves by the mean of that over the rows that contain it, so
one learning rate suits every batch size.
"""

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.formula import FM
from fmrec.link import Link
from fmrec.predictor import Predictor
from fmrec.solvers.design import Design
from fmrec.solvers.jit import kernel, step
from fmrec.solvers.parameters import Parameters
from fmrec.solvers.settings import Settings
from fmrec.solvers.simd import LANES, load, padded, positive, splat, store, total
from fmrec.solvers.sweep_kernels import BIAS, FACTORS
from fmrec.solvers.threads import Team

_SGDA_SHARE = 0.1


class SGD:
    """SGDA tunes each l on `guide` rows that it does not fit: those given, or else a tenth of the design."""

    def __init__(
        self, design: Design, y: Floats, settings: Settings, team: Team, start: FM | None, guide: int = 0
    ) -> None:
        """The last `guide` rows of the design are for SGDA alone."""
        self._design, self._y, self._settings, self._team = (design, y.astype(np.float32), settings, team)
        self._rng = np.random.default_rng(settings.seed)
        self.parameters = Parameters(design, settings, self._rng, start)
        block = self.parameters.columns
        self._logistic = settings.task == "classification"
        if start is None and settings.intercept and not self._logistic:
            self.parameters.w0 = float(y.mean())
        rows = np.arange(len(y))
        if settings.solver == "sgda" and not guide:
            rows, guide = self._rng.permutation(rows), int(len(y) * _SGDA_SHARE)
        self._rows, self._guide = np.split(rows, [len(y) - guide])
        # Row 0 marks the factor slots, and row 1 the weight's.
        self._masks = padded(2, block.size)
        self._masks[0, FACTORS : block.size], self._masks[1, BIAS] = 1, settings.linear
        self._penalty = padded(*block.precision.shape)
        self._penalty[:] = block.precision * self._masks.sum(axis=0)
        for side, features in zip(design.sides, self.parameters.sides, strict=True):
            # SGD's penalties are per row, and may be zero; a side is fitted as if all were equal.
            features.precision[:] = block.precision[block.groups[side.start]] = 1
        batched = settings.batch_size > 1
        self._scratch = padded(1, block.size), padded(batched * len(block.w), block.size)
        self._visits = np.zeros(len(block.w), np.int32)
        self._epoch, self._loss = 0, 0.0

    def step(self) -> None:
        settings, block, X = self._settings, self.parameters.columns, self._design.X
        # The first epoch leaves the penalties alone: untrained parameters say nothing about them.
        guide = self._rng.permutation(self._guide) if self._epoch else self._guide[:0]
        self._epoch += 1
        self.parameters.w0, self._loss = epoch(
            self._rng.permutation(self._rows), guide, X.indptr, X.indices, X.data, self._y,
            self.parameters.w0, block.theta, block.dev, block.groups, self._penalty, self._masks,
            float(settings.learning_rate), settings.intercept, float(settings.l2_w0), self._logistic,
            int(settings.batch_size), *self._scratch, self._visits,
        )  # fmt: skip
        self._team.run(self.parameters.side_updates(1.0))

    def diverged(self) -> bool:
        return not (self._loss < 1e6 * (1 + float(self._y.var())) and np.isfinite(self.parameters.columns.theta).all())

    def result(self) -> Predictor:
        fm, block = self.parameters.fm(), self.parameters.columns
        # No row trains these columns, so the prior mean is all that is known of them.
        unseen = np.bincount(self._design.X.indices, minlength=len(fm.w)) == 0
        fm.w[unseen] -= block.dev[unseen, BIAS]
        fm.V[unseen] -= block.dev[unseen, FACTORS : block.size]
        link = Link.logistic() if self._logistic else Link.clipped(float(self._y.min()), float(self._y.max()))
        # A logistic's variance is pi^2 / 3.
        return Predictor(fm, link, np.pi**2 / 3 if self._logistic else self._loss, np.ones(0, np.float32))


@step
def _slope(
    first: int, last: int, columns: Ints, values: Floats, target: float, w0: float, theta: Floats,
    masks: Floats, logistic: bool, sums: Floats,
) -> float:  # fmt: skip
    """The loss's derivative by the score. Leaves the row's sum of x v in `sums`."""
    terms = splat(0.0)
    for t in range(0, theta.shape[1], LANES):
        plain, squares = splat(0.0), splat(0.0)
        for n in range(np.uintp(first), np.uintp(last)):
            v = splat(values[n]) * load(theta, columns[n], t)
            plain, squares = plain + v, squares + v * v
        store(sums, 0, t, plain)
        terms = terms + splat(0.5) * load(masks, 0, t) * (plain * plain - squares)
    score = w0 + total(terms) + sums[0, BIAS]
    return float(1 / (1 + np.exp(-score)) if logistic else score) - target


@step
def _h(x: float, j: int, t: int, theta: Floats, masks: Floats, sums: Floats) -> Floats:
    """The score's derivative by column j's parameters, one vector of them."""
    factors = load(masks, 0, t) * (load(sums, 0, t) - splat(x) * load(theta, j, t))
    h: Floats = splat(x) * (factors + load(masks, 1, t))
    return h


@step
def _move(j: int, t: int, change: Floats, theta: Floats, dev: Floats) -> None:
    store(theta, j, t, load(theta, j, t) - change)
    store(dev, j, t, load(dev, j, t) - change)


@kernel
def epoch(
    order: Ints, guide: Ints, indptr: Ints, columns: Ints, values: Floats, y: Floats,
    w0: float, theta: Floats, dev: Floats, groups: Ints, penalty: Floats, masks: Floats,
    rate: float, intercept: bool, l2_w0: float, logistic: bool,
    batch: int, sums: Floats, gradient: Floats, visits: Ints,
) -> tuple[float, float]:  # fmt: skip
    """One pass over the rows in `order`. Returns w0 and the mean squared slope."""
    width, loss = theta.shape[1], 0.0
    for first in range(0, len(order), batch):
        last, slopes = min(first + batch, len(order)), 0.0
        for at in range(first, last):
            r = order[at]
            g = _slope(indptr[r], indptr[r + 1], columns, values, y[r], w0, theta, masks, logistic, sums)
            slopes, loss = slopes + g, loss + g * g
            for n in range(np.uintp(indptr[r]), np.uintp(indptr[r + 1])):
                j = np.uintp(columns[n])
                for t in range(0, width, LANES):
                    pull = load(penalty, groups[j], t) * load(dev, j, t)
                    change = splat(rate) * (splat(g) * _h(values[n], j, t, theta, masks, sums) + pull)
                    if batch == 1:
                        _move(j, t, change, theta, dev)
                    else:
                        store(gradient, j, t, load(gradient, j, t) + change)
                visits[j] += batch > 1
        if intercept:
            w0 -= rate * (slopes / (last - first) + l2_w0 * w0)

        for at in range(first, last if batch > 1 else first):
            for n in range(indptr[order[at]], indptr[order[at] + 1]):
                k = columns[n]
                for t in range(0, width if visits[k] else 0, LANES):
                    _move(k, t, load(gradient, k, t) / splat(visits[k]), theta, dev)
                    store(gradient, k, t, splat(0.0))
                visits[k] = 0

        # A step changes theta by -rate * l * dev, so a guide row's loss has slope -rate * g h dev in l.
        for at in range(first, last if len(guide) else first):
            r = guide[at % len(guide)]
            g = _slope(indptr[r], indptr[r + 1], columns, values, y[r], w0, theta, masks, logistic, sums)
            for n in range(indptr[r], indptr[r + 1]):
                k = columns[n]
                for t in range(0, width, LANES):
                    slope = splat(rate * g) * _h(values[n], k, t, theta, masks, sums) * load(dev, k, t)
                    store(penalty, groups[k], t, positive(load(penalty, groups[k], t) + splat(rate) * slope))
    return w0, loss / len(order)
