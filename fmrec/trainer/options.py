"""The options of `train`, under the same names in Python and on the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from fmrec.errors import FmrecError
from fmrec.reading.options import ReadOptions
from fmrec.solvers.settings import TASKS, Settings

# One number, or one for each named feature group, with "" for the rest.
NamedPenalties = float | Mapping[str, float] | None


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions):
    """The solver's options are the rating FM's; the ranking FM chooses its own by validation.

    `factors` and `iterations` default to values that suit the solver and the size of the data.
    """

    dataset: str | None = None
    only: str | None = None
    quick: bool = False
    event_weights: Mapping[str, float] | None = None
    solver: str = Settings.solver
    task: str = "auto"
    features: str = "all"
    factors: int | None = None
    iterations: int | None = None
    chains: int = 1
    learning_rate: float = Settings.learning_rate
    batch_size: int = Settings.batch_size
    l2_w: NamedPenalties = None
    l2_v: NamedPenalties = None
    init_stdev: float = Settings.init_stdev
    patience: int = 30  # SGD rests on a long plateau between learning the weights and the factors
    validate: bool = True
    seed: int = Settings.seed
    threads: int | None = None
    scheduler: str | None = None

    CHOICES: ClassVar[dict[str, tuple[str, ...]]] = ReadOptions.CHOICES | {
        "only": ("rating", "ranking"),
        "solver": tuple(TASKS),
        "task": ("auto", "regression", "ordinal", "classification"),
        "features": ("ids", "svd++", "all"),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quick and self.only == "rating":
            raise FmrecError("--quick trains no rating FM, so it cannot go with --only rating")

    @property
    def wants_rating_fm(self) -> bool:
        """If the data has ratings to learn from."""
        return self.only != "ranking" and not self.quick

    @property
    def wants_ranking_fm(self) -> bool:
        return self.only != "rating"

    @property
    def predicts_counts(self) -> bool:
        """Asking for regression says that a heavy-tailed column is the target after all."""
        return self.task == "regression"
