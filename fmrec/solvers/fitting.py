"""The loop around every solver: progress, divergence, the learning curve and early stopping."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fmrec.arrays import Floats
from fmrec.errors import Diverged
from fmrec.fm.formula import FM
from fmrec.fm.predictor import Predictor
from fmrec.progress import progress
from fmrec.solvers import posterior, scaling
from fmrec.solvers.design import Design
from fmrec.solvers.settings import Settings
from fmrec.solvers.sgd import SGD
from fmrec.solvers.sweeps import ALS, MCMC
from fmrec.solvers.threads import WorkerPool, worker_pool

_LARGE_FEATURE = 10.0  # a value above this is a likely cause of divergence


@dataclass(frozen=True)
class Point:
    """On the learning curve. `seconds` leaves out the time spent measuring."""

    iteration: int
    seconds: float
    error: float


@dataclass(frozen=True)
class Fit:
    """`iterations` is where the predictor stands: the best point, if the fit stopped early."""

    predictor: Predictor
    iterations: int
    curve: list[Point]


def fit(
    design: Design,
    y: Floats,
    settings: Settings,
    *,
    error: Callable[[Predictor], float] | None = None,
    every: int = 1,
    start: FM | None = None,
    guide: int = 0,
    raw: bool = False,
    label: str | None = None,
) -> Fit:
    """Fit y: (rows,), which is 0 or 1 for classification, from random factors or from `start`.

    `error` measures the model, less its draws, at `every` iterations. With `settings.patience`,
    the fit stops after that many measurements without a better one, and returns the best.
    The last `guide` rows only tune SGDA's penalties. `label` names the progress bar.
    `raw` columns and outcomes may be on any scale, and the design in float64. `start`, and every
    model that comes out, are in the caller's units.
    """
    started = time.perf_counter()
    curve: list[Point] = []
    best = None
    unit = "epochs" if settings.uses_sgd else "sweeps"
    with (
        worker_pool(settings.threads) as pool,
        progress(label, settings.iterations, unit) as advance,
        np.errstate(all="ignore"),  # an overflow is reported as divergence
    ):
        design, units = scaling.for_design(design, y, settings, raw)
        y = (y - units.shift) / units.scale
        if start is not None:
            start = posterior.with_rank(units.to_solver(start), settings.factors)
        solver = _solver(design, y, settings, pool, start, guide)
        del start  # The solver has a copy.
        for iteration in range(1, settings.iterations + 1):
            solver.step()
            advance(1)
            if solver.diverged():
                raise Diverged(_divergence(design, y, settings, iteration))

            due = iteration % every == 0 or iteration == settings.iterations
            if error is None or not due:
                continue
            paused = time.perf_counter()
            measured = error(units.to_user(replace(solver.result(), draws=())))
            curve.append(Point(iteration, paused - started, measured))
            started += time.perf_counter() - paused

            if settings.patience is not None:
                since_best = _points_since_best(curve)
                if since_best == 0:
                    best = (solver.result(), iteration)
                if since_best >= settings.patience:
                    break

        predictor, iteration = best or (solver.result(), iteration)
        del solver  # With many columns, it is as large as the copy that follows.
        return Fit(units.to_user(predictor), iteration, curve)


def _solver(
    design: Design, y: Floats, settings: Settings, pool: WorkerPool, start: FM | None, guide: int
) -> ALS | SGD:
    if settings.uses_sgd:
        return SGD(design, y, settings, pool, start, guide)
    if settings.solver == "als":
        return ALS(design, y, settings, pool, start)
    return MCMC(design, y, settings, pool, start)


def _points_since_best(curve: list[Point]) -> int:
    best = min(curve, key=lambda point: point.error)
    return len(curve) - 1 - curve.index(best)


def _divergence(design: Design, y: Floats, settings: Settings, iteration: int) -> str:
    """What to change. The data is blamed only if it was large as the solver saw it."""
    if settings.uses_sgd:
        advice = f"lower the learning rate (now {settings.learning_rate:g})"
    else:
        advice = "raise the L2 penalties or lower the initial deviation"
    if np.abs(design.X.data).max(initial=0) > _LARGE_FEATURE:
        advice += ", or scale large feature values down"
    if y.std() > 1 and not scaling.is_unit_scale(y - y.mean()):
        advice += f", or scale the targets down (they reach {np.abs(y).max():g})"
    return f"{settings.solver} diverged in iteration {iteration}: {advice}"
