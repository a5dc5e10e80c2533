"""How outcomes depend on scores, for MCMC and ALS.

Each likelihood presents the sweep with a Gaussian target z. It owns `scale`, the square root of
each row's noise precision, and `e` = scale * (z - score). All three are (rows,).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.errors import FmrecError
from fmrec.solvers.jit import kernel, step
from fmrec.solvers.threads import Task, spans

MAX_LEVELS = 32
_CHUNK = 1 << 16  # rows in a task; each has its own generator, so this affects a seed's draws
_NOISE_RATE = 1e-3  # the noise precision's prior is Gamma(1 / 2, _NOISE_RATE / 2)
_FAR = 1e9  # stands for an infinite cut


class Latent(NamedTuple):
    """Some rows of a probit model, as its kernels take them."""

    classes: Ints  # (rows,) the number of each row's level
    edges: Floats  # (levels + 1,) class c lies between edges[c] and edges[c + 1]
    z: Floats  # (rows,)
    e: Floats  # (rows,)
    scale: Floats  # (rows,)


class Gaussian:
    """Regression: z is the outcome y: (rows,), and z ~ N(score, 1 / precision)."""

    def __init__(self, y: Floats, rng: np.random.Generator) -> None:
        self._rng = rng
        self.z = y.astype(np.float32)
        self.e = self.z.copy()
        self.scale = np.ones_like(self.z)
        self.precision = 1.0
        self.cuts = np.zeros(0)
        self.levels = np.zeros(0)
        self._root_weights: Floats | None = None

    def weigh(self, weights: Floats) -> None:
        """Multiply each row's squared residual by its entry in weights: (rows,)."""
        self._root_weights = np.sqrt(weights).astype(np.float32)
        self.scale *= self._root_weights
        self.e *= self._root_weights

    def draws(self) -> list[Task]:
        """Independent tasks for MCMC to run after each sweep."""
        return [self._draw_precision]

    def expectations(self) -> list[Task]:
        """Independent tasks for ALS to run after each sweep."""
        return []

    def _draw_precision(self) -> None:
        """precision ~ Gamma((1 + rows) / 2, (_NOISE_RATE + sum (z - score)^2 / spread) / 2)."""
        squares = float(self.e @ self.e) / self.precision
        drawn = self._rng.standard_gamma((1 + len(self.e)) / 2) * 2 / (_NOISE_RATE + squares)
        ratio = np.float32(np.sqrt(drawn / self.precision))
        self.e *= ratio
        self.scale *= ratio
        self.precision *= float(ratio) ** 2


class Probit(Gaussian):
    """Classes: z ~ N(score, 1) is latent, and lies between the two cuts around y's level.

    levels: (levels,), the distinct outcomes. cuts: (levels - 1,).
    """

    def __init__(self, y: Floats, rng: np.random.Generator, ordinal: bool) -> None:
        levels = np.unique(y) if ordinal else np.array([0.0, 1.0])
        if not 2 <= len(levels) <= MAX_LEVELS:
            raise FmrecError(
                f"task ordinal needs 2 to {MAX_LEVELS} distinct ratings; found {len(levels)}"
            )
        self._classes = np.searchsorted(levels, y).astype(np.uint8)
        self._counts = np.bincount(self._classes, minlength=len(levels))

        from scipy import special  # slow to import, and regression does without

        # The first cuts give each level its share of a standard normal, with z at its median.
        shares = self._counts / len(y) if ordinal else np.array([0.5, 0.5])
        medians = special.ndtri(shares.cumsum() - shares / 2).astype(np.float32)
        super().__init__(medians[self._classes], rng)
        self.levels = levels.astype(float)
        self._edges = np.concatenate([[-_FAR], special.ndtri(shares.cumsum()[:-1]), [_FAR]])
        self.cuts = self._edges[1:-1]  # a view, so the two change together

        self._chunks = spans(len(y), _CHUNK)
        self._chunk_rngs = rng.spawn(len(self._chunks))

    def stretch(self, mean: float, deviation: float) -> None:
        """The first cuts suit a standard normal z; make them suit this one."""
        for values in (self.cuts, self.z, self.e):
            values *= deviation
            values += mean

    def draws(self) -> list[Task]:
        """Tasks that redraw z."""
        return [
            partial(self._unweighted, rows, partial(self._draw_latent, rows, rng))
            for rows, rng in zip(self._chunks, self._chunk_rngs, strict=True)
        ]

    def expectations(self) -> list[Task]:
        """Tasks that set z to its mean."""
        return [
            partial(self._unweighted, rows, partial(self._expect_latent, rows))
            for rows in self._chunks
        ]

    def _unweighted(self, rows: slice, update: Task) -> None:
        """A weight says how much a row's z counts in a sweep, and not how z is distributed."""
        if self._root_weights is None:
            update()
            return
        self.e[rows] /= self._root_weights[rows]
        self.scale[rows] /= self._root_weights[rows]
        update()
        self.e[rows] *= self._root_weights[rows]
        self.scale[rows] *= self._root_weights[rows]

    def _draw_latent(self, rows: slice, rng: np.random.Generator) -> None:
        heights, places = rng.random((2, rows.stop - rows.start), np.float32)
        latent = Latent(
            classes=self._classes[rows],
            edges=self._edges.astype(np.float32),
            z=self.z[rows],
            e=self.e[rows],
            scale=self.scale[rows],
        )
        slice_step(latent=latent, log_heights=np.log(1 - heights), places=places)

    def _expect_latent(self, rows: slice) -> None:
        """The mean of a normal cut at zero: z = score + sign pdf(score) / cdf(sign score)."""
        from scipy import special

        sign = self._classes[rows] * np.float32(2) - 1
        score = self.z[rows] - self.e[rows]
        # erfcx gives that ratio even where both of its terms underflow.
        self.e[rows] = sign * np.sqrt(2 / np.pi) / special.erfcx(-sign * score * np.sqrt(0.5))
        self.z[rows] = score + self.e[rows]

    def draw_cuts(self) -> None:
        """Move the cuts, each z keeping its relative place between them (Nandram and Chen 1996).

        Given z alone the cuts could barely move. The draw is from the Laplace approximation,

            shift ~ N(curvature^-1 slope, curvature^-1)

        to the log density -sum e^2 / 2 + sum count log(width), whose second sum is over the levels.
        """
        latent = Latent(self._classes, self._edges, self.z, self.e, self.scale)
        size = len(self._edges)
        curvature = np.zeros((size, size))
        slope = np.zeros(size)
        add_cut_terms(latent=latent, curvature=curvature, slope=slope)

        # The second sum is the Jacobian, which keeps neighbouring cuts apart.
        widths = np.diff(self._edges)
        difference = np.diff(np.eye(size), axis=0)  # widths = difference @ edges
        curvature += difference.T * (self._counts / widths**2) @ difference
        slope += (self._counts / widths) @ difference

        # The two outer edges stay where they are.
        root = np.linalg.cholesky(curvature[1:-1, 1:-1])
        normal = self._rng.standard_normal(size - 2)
        shift = np.zeros(size)
        shift[1:-1] = np.linalg.solve(root.T, np.linalg.solve(root, slope[1:-1]) + normal)

        # No level may lose more than half its width in one move.
        most_lost = np.max(-np.diff(shift) / widths)
        shift /= max(1.0, 2 * most_lost)
        move_with_cuts(latent=latent, shift=shift)
        self._edges += shift


@kernel
def slice_step(latent: Latent, log_heights: Floats, places: Floats) -> None:
    """Redraw each z from its truncated normal by slice sampling (Damien and Walker 2001).

    The new e is uniform on the part of its class where e^2 < old e^2 - 2 log_height. That is exact
    in the far tails, and needs no normal CDF.

    log_heights: (rows,), logs of uniform draws. places: (rows,), uniform draws.
    """
    classes, edges, z, e, scale = latent
    for r in range(len(z)):
        reach = np.sqrt(e[r] * e[r] - np.float32(2) * log_heights[r])
        low = max(e[r] + scale[r] * (edges[classes[r]] - z[r]), -reach)
        high = min(e[r] + scale[r] * (edges[classes[r] + np.uint8(1)] - z[r]), reach)
        drawn = low + (high - low) * places[r]
        z[r] += (drawn - e[r]) / scale[r]
        e[r] = drawn


@step
def _place(c: int, edges: Floats, z: float) -> float:
    """z's relative place in class c, from 0 to 1; in an end class it follows the finite cut."""
    return float((z - edges[c]) / (edges[c + 1] - edges[c]))


@kernel
def add_cut_terms(latent: Latent, curvature: Floats, slope: Floats) -> None:
    """Add the derivatives by the edges of sum e^2 / 2: the second, and minus the first.

    curvature: (edges, edges), of which only the lower triangle is filled. slope: (edges,).
    """
    classes, edges, z, e, scale = latent
    for r in range(len(z)):
        c = classes[r]
        # e's derivatives by the edges above and below it.
        upper = scale[r] * _place(c, edges, z[r])
        lower = scale[r] - upper
        curvature[c, c] += lower * lower
        curvature[c + 1, c] += lower * upper
        curvature[c + 1, c + 1] += upper * upper
        slope[c] -= lower * e[r]
        slope[c + 1] -= upper * e[r]


@kernel
def move_with_cuts(latent: Latent, shift: Floats) -> None:
    """Move each z and e so as to keep their place when the edges move by shift: (edges,)."""
    classes, edges, z, e, scale = latent
    for r in range(len(z)):
        c = classes[r]
        move = shift[c] + _place(c, edges, z[r]) * (shift[c + 1] - shift[c])
        z[r] += move
        e[r] += scale[r] * move
