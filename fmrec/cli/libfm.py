"""libFM's command line."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from fmrec.errors import FmrecError

_IN = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUT = click.Path(dir_okay=False, path_type=Path)


def _numbers(text: str) -> list[float]:
    """Read "1,1,8". libFM also takes semicolons, and quotes that no shell has removed."""
    parts = text.strip("'\"").replace(";", ",").split(",")
    return [float(part) for part in parts]


def _as_declared(word: str, known: set[str]) -> str:
    """libFM takes a flag with one dash or two."""
    if word == "-help":
        return "--help"
    if word[1:] in known:
        return word[1:]
    return word


class _LibfmCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse unknown flags here, since click would read `-cache_size` as `-c -a ...`."""
        known = {flag for parameter in self.params for flag in parameter.opts}
        args = [_as_declared(word, known) for word in args]
        for flag in args[::2]:  # Every flag takes one value.
            if flag.startswith("-") and flag not in known and flag not in ctx.help_option_names:
                supported = " ".join(sorted(known))
                raise FmrecError(f"libFM's {flag} is not supported; these are: {supported}")
        return super().parse_args(ctx, args)


@click.command(cls=_LibfmCommand)
@click.option(
    "-task",
    type=click.Choice(["r", "c"]),
    required=True,
    help="Regression or binary classification.",
)
@click.option("-train", type=_IN, required=True, help="Training rows.")
@click.option("-test", type=_IN, required=True, help="Test rows.")
@click.option("-validation", type=_IN, help="Rows that SGDA tunes its penalties on.")
@click.option("-out", type=_OUT, help="Where the test predictions go.")
@click.option(
    "-method",
    type=click.Choice(["sgd", "sgda", "als", "mcmc"], case_sensitive=False),
    default="mcmc",
)
@click.option(
    "-dim", type=_numbers, default="1,1,8", metavar="K0,K1,K2", help="Bias, weights, rank."
)
@click.option(
    "-regular",
    type=_numbers,
    metavar="R0,R1,R2",
    help="Penalties on the bias, weights and factors.",
)
@click.option("-init_stdev", default=0.1, help="Of the first factors.")
@click.option("-iter", type=click.IntRange(0), default=100, help="0 predicts from -load_model.")
@click.option(
    "-learn_rate",
    type=_numbers,
    metavar="RATE",
    help="For SGD and SGDA: one, or three for the bias, weights and factors.",
)
@click.option("-meta", type=_IN, help="Each column's group number.")
@click.option("-seed", default=0)
@click.option("-rlog", type=_OUT, help="Where each iteration's test errors go.")
@click.option("-save_model", type=_OUT, help="For MCMC, the posterior mean.")
@click.option("-load_model", type=_IN, help="A model to start from.")
def libfm(**flags: Any) -> None:
    """Fit and predict with libFM's flags and text formats."""
    # A fit gives BLAS one thread anyway, and any more would spin as NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _without_cycle_collection():
        from fmrec.libfm import runner
        from fmrec.libfm.flags import Flags

        runner.run(Flags(**flags), click.echo)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """A fit leaves no cycles, and to search its libraries for them is a fifth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # or the interpreter would search them as it exits
        gc.enable()
