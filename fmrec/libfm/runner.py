"""A run with libFM's inputs, outputs and meanings."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from fmrec import metrics
from fmrec.arrays import Floats
from fmrec.errors import FmrecError
from fmrec.fm.formula import FM
from fmrec.fm.link import Link
from fmrec.fm.predictor import Predictor
from fmrec.libfm import inputs, model_file
from fmrec.libfm.flags import Flags
from fmrec.libfm.inputs import Inputs, Table
from fmrec.libfm.model_file import SavedModel
from fmrec.solvers import fitting, posterior, scoring
from fmrec.solvers.design import Design, canonical
from fmrec.solvers.settings import Settings
from fmrec.store.files import durable

_TRAIN_ROWS = 20_000  # the training error is measured on about this many


def run(flags: Flags, say: Callable[[str], None]) -> None:
    """Fit a model, or with -iter 0 load one; `say` libFM's lines; write the files asked for."""
    flags.check()
    data = inputs.read(flags)
    settings = flags.settings(data.declared_groups, used_groups=int(data.groups.max()) + 1)
    log = _Log(data, settings.task, flags.iter, say)

    if flags.iter != 0:
        _check_rank(flags, data.start, settings.factors)
        fit = _fit(data, settings, log)
        predictor = fit.predictor
        seconds = np.diff([0, *(point.seconds for point in fit.curve)])
    elif data.start is not None:
        link = _standard_link(settings, data.train.y)
        predictor = Predictor(data.start, link, noise=1.0, spread=np.ones(0))
        log.measure(predictor)
        seconds = np.zeros(1)
    else:
        raise FmrecError("-iter 0 only predicts, so it needs -load_model")

    if flags.out is not None:
        _write_table(flags.out, _predict(predictor, data.test))
    if flags.rlog is not None:
        log.write(flags.rlog, seconds)
    if flags.save_model is not None:
        model = SavedModel(_for_standard_link(predictor), data.columns, data.width)
        model_file.write(model, flags.save_model, settings.intercept, settings.linear)


class _Log:
    """Says each iteration's errors as libFM does, and keeps the test errors for -rlog."""

    def __init__(
        self, data: Inputs, task: str, iterations: int, say: Callable[[str], None]
    ) -> None:
        every = 1 + len(data.train.y) // _TRAIN_ROWS
        self._train = Table(data.train.X[::every], data.train.y[::every])
        self._test = data.test
        self._task = task
        self._iterations = iterations
        self._say = say
        self._test_errors: list[dict[str, float]] = []

    def measure(self, predictor: Predictor) -> float:
        """Log one iteration, and return the test figure that it shows."""
        train = self._errors(predictor, self._train)
        test = self._errors(predictor, self._test)
        shown = "rmse" if self._task == "regression" else "accuracy"
        figures = f"Train={train[shown]:.6g}\tTest={test[shown]:.6g}"
        if self._iterations != 0:
            self._say(f"#Iter={len(self._test_errors):3}\t{figures}")
        self._test_errors.append(test)
        if len(self._test_errors) >= self._iterations:
            self._say(f"Final\t{figures}")
        return test[shown]

    def _errors(self, predictor: Predictor, table: Table) -> dict[str, float]:
        if predictor.fm.w.dtype == np.float32:  # The kernel is four times as quick.
            predicted = predictor.link(scoring.scores(predictor.fm, table.X))
        else:
            predicted = _predict(predictor, table)
        return metrics.errors(predicted, table.y, self._task)

    def write(self, path: Path, seconds: Floats) -> None:
        """A line for each iteration. seconds: (iterations,), the time that each took."""
        errors = [list(row.values()) for row in self._test_errors]
        names = [*self._test_errors[0], "time_learn"]
        _write_table(path, np.column_stack([errors, seconds]), names)


def _check_rank(flags: Flags, start: FM | None, rank: int) -> None:
    """Allow any rank that MCMC saves with this -dim. The fit starts from its leading factors."""
    if start is None:
        return
    columns, saved_rank = start.V.shape
    if not min(rank, columns) <= saved_rank <= posterior.mean_rank(rank):
        intercept, linear, _ = flags.dim
        raise FmrecError(
            f"{flags.load_model} has rank {saved_rank}, and -dim asks for {rank}: "
            f"pass -dim {intercept:g},{linear:g},{saved_rank}"
        )


def _fit(data: Inputs, settings: Settings, log: _Log) -> fitting.Fit:
    X = data.train.X
    y = data.train.y
    if data.validation is not None:  # SGDA takes its guide rows from the end of the design
        X = canonical(sparse.vstack([X, data.validation.X]))
        y = np.concatenate([y, data.validation.y])
    guide = len(y) - len(data.train.y)
    design = Design(X, data.groups)
    return fitting.fit(
        design, y, settings, error=log.measure, start=data.start, guide=guide, raw=True
    )


def _predict(predictor: Predictor, table: Table) -> Floats:
    # A model of rescaled columns is in float64, and the squares of x must be too.
    X = table.X.astype(predictor.fm.w.dtype, copy=False)
    return predictor.link(predictor.fm.score(X))


def _standard_link(settings: Settings, y: Floats) -> Link:
    """The link that libFM assumes, since its model file has no place for one. y: (rows,)."""
    if settings.task == "regression":
        return Link.clipped(float(y.min()), float(y.max()))
    return Link.logistic() if settings.uses_sgd else _standard_probit()


def _standard_probit() -> Link:
    return Link.probit(cuts=np.zeros(1), levels=np.array([0.0, 1.0]), variance=1.0)


def _for_standard_link(predictor: Predictor) -> FM:
    """The FM that predicts the same through `_standard_link`, whose probit has unit variance."""
    if len(predictor.link.cuts) == 0:
        return predictor.fm
    # A probit's table reaches a fixed number of standard deviations from its cut.
    shrink = float(_standard_probit().x[-1] / predictor.link.x[-1])
    return predictor.fm.rescaled(shrink, 0)


def _write_table(path: Path, rows: Floats, names: Sequence[str] = ()) -> None:
    """rows: (lines,) or (lines, names)."""
    with durable(path) as file:
        np.savetxt(file, rows, fmt="%.6g", delimiter="\t", header="\t".join(names), comments="")
