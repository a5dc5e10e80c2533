"""What a model records about itself: its source, data, settings and validation results.

These classes are stored in every model. Give a new field a default, so that older models still
open; renaming or moving one needs an upgrade in `store.upgrades`.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

EMPTY = "empty"  # as a source: none at all
# Marks a field that `as_json` leaves out while it has its default.
_IF_SET = {"if_set": True}


@dataclass(frozen=True)
class Source:
    """Enough to run the same training again.

    `data` is None for a data frame. `options` holds those that differ from their defaults, as JSON.
    `store` is the folder that the model store was in when these paths held.
    """

    data: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    store: str | None = field(default=None, compare=False, metadata=_IF_SET)

    @property
    def is_empty(self) -> bool:
        """Whether every event comes through the service."""
        return self.data == EMPTY

    @property
    def has_open_scale(self) -> bool:
        """Whether posted ratings set the scale, since nothing else does."""
        return self.is_empty and not {"scale", "implicit"} & self.options.keys()


@dataclass(frozen=True)
class SetAside:
    """Rows that were not used, all for one reason. `first` says where the first of them is."""

    reason: str = ""
    rows: int = 0
    first: str = ""


@dataclass(frozen=True)
class Account:
    """What reading made of the source."""

    # The column that was read for each role ("user", "rating", ...) and each context.
    columns: dict[str, str | None] = field(default_factory=dict)
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()
    # The names of the "ratings" table and, if there are any, the "items" and "users" tables.
    files: dict[str, str] = field(default_factory=dict)
    # Ratings that a later one of the same pair replaced.
    repeats: int = 0
    # The lowest and the highest rating that there can be.
    scale: tuple[float, float] | None = None
    # Events that came from the rating database.
    stored: int | None = field(default=None, metadata=_IF_SET)
    # The columns of the "ratings" table that were given no role.
    unused_columns: tuple[str, ...] = field(default=(), metadata=_IF_SET)


@dataclass(frozen=True)
class DataSummary(Account):
    """The account, and the size of the data. `users` and `items` count those with an event."""

    rows: int = 0
    users: int = 0
    items: int = 0
    unrated_items: int = 0
    mean_rating: float | None = None
    dates: tuple[str | None, str | None] | None = None
    item_attributes: tuple[str, ...] = ()
    user_attributes: tuple[str, ...] = ()
    # Of the source as it was read and, if that differs, as its snapshot has it after deletions.
    fingerprint: str = field(default="", metadata=_IF_SET)
    snapshot_fingerprint: str = field(default="", metadata=_IF_SET)


@dataclass(frozen=True)
class RatingConfig:
    """How the rating FM was fitted. A setting that its solver does not use is None."""

    solver: str = "mcmc"
    task: str = "regression"
    factors: int = 0
    init_stdev: float = 0.1
    seed: int = 0
    iterations: int = 0
    # One penalty, or one for each of `groups`.
    l2_w: float | tuple[float, ...] | None = field(default=None, metadata=_IF_SET)
    l2_v: float | tuple[float, ...] | None = field(default=None, metadata=_IF_SET)
    learning_rate: float | None = field(default=None, metadata=_IF_SET)
    batch_size: int | None = field(default=None, metadata=_IF_SET)
    groups: tuple[str, ...] = ()
    chains: int = field(default=1, metadata=_IF_SET)


@dataclass(frozen=True)
class Blend:
    """The weight of the vectors and of each signal, by name; and those for an open basket."""

    weights: dict[str, float] = field(default_factory=dict)
    basket_weights: dict[str, float] | None = field(default=None, metadata=_IF_SET)

    @property
    def gain(self) -> float:
        """What the candidates' vectors are multiplied by."""
        return self.weights["vectors"]


@dataclass(frozen=True)
class RankingConfig:
    """How the ranking FM is fitted: by "softmax" for `epochs`, or "squared" with the next two.

    With no `blend`, the stock weights stand.
    """

    loss: str = "softmax"
    epochs: int = 4
    ridge: float = 1.5
    damping: float = 0.05
    blend: Blend | None = field(default=None, metadata=_IF_SET)
    # Only format 1 has these, which say how far its lists lean toward the recently popular items.
    personal: float | None = None
    trend: float | None = None


@dataclass(frozen=True)
class Habits:
    """What the data shows.

    repeats: people come back to the same items. baskets: events come in orders.
    weak_events: some kinds of event, such as views, count for less than the goal.
    """

    repeats: bool = False
    baskets: bool = False
    weak_events: bool = False

    @property
    def revisits(self) -> bool:
        """Whether a list may hold items of its own history."""
        return self.repeats or self.weak_events


@dataclass(frozen=True)
class ModelSettings:
    """`trend` is the half-life of the popular list, or None if old events count in full."""

    rating: RatingConfig | None = field(default=None, metadata=_IF_SET)
    ranking: RankingConfig | None = field(default=None, metadata=_IF_SET)
    trend: float | None = None
    habits: Habits = field(default=Habits(), metadata=_IF_SET)
    event_weights: dict[str, float] | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class WarmStarts:
    """The last fresh run, whose metrics and settings still stand, and the warm starts since."""

    version: str = ""
    rows: int = 0
    starts: int = 0


@dataclass(frozen=True)
class Errors:
    """A baseline's errors: the first two on ratings, or the last two as a classifier."""

    rmse: float | None = field(default=None, metadata=_IF_SET)
    mae: float | None = field(default=None, metadata=_IF_SET)
    log_loss: float | None = field(default=None, metadata=_IF_SET)
    accuracy: float | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class ListMeasures:
    """A baseline's lists. All are None if no test user has a relevant item."""

    ndcg: float | None = None
    recall: float | None = None
    coverage: float | None = None


@dataclass(frozen=True)
class Baselines:
    """Simple predictors, measured on the same rows as the model."""

    mean_rating: Errors | None = field(default=None, metadata=_IF_SET)
    biases: Errors | None = field(default=None, metadata=_IF_SET)
    most_popular: ListMeasures = ListMeasures()
    recently_popular: ListMeasures | None = field(default=None, metadata=_IF_SET)
    counting: ListMeasures | None = field(default=None, metadata=_IF_SET)
    neighbours: ListMeasures | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class ListMetrics(ListMeasures):
    """The lists of `users` test users, beside the baselines'."""

    users: int = 0
    baselines: Baselines = Baselines()


@dataclass(frozen=True)
class Metrics:
    """Errors over `rows` test rows, and measures of the lists of `users` users, `n` items each."""

    rows: int = 0
    users: int = 0
    n: int = 10
    rmse: float | None = None
    mae: float | None = None
    log_loss: float | None = field(default=None, metadata=_IF_SET)
    accuracy: float | None = field(default=None, metadata=_IF_SET)
    ndcg: float | None = None
    recall: float | None = None
    coverage: float | None = None
    baselines: Baselines = Baselines()
    # Where lists may hold a user's own items, the same for lists of new items only.
    new_items: ListMetrics | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class RatingPoint:
    """The rating FM's validation error after so many passes and seconds of fitting."""

    iteration: int = 0
    seconds: float = 0.0
    error: float = 0.0


@dataclass(frozen=True)
class RankingPoint:
    """The softmax's validation NDCG after so many epochs."""

    iteration: int = 0
    ndcg: float = 0.0


@dataclass(frozen=True)
class Curves:
    """The learning curves of the FMs that were validated."""

    rating: tuple[RatingPoint, ...] | None = field(default=None, metadata=_IF_SET)
    ranking: tuple[RankingPoint, ...] | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class Metadata:
    """The model has the stored changes of data set `dataset`, up to `cursor` in its log.

    A `provisional` model was fitted quickly, to serve until a retrain has fitted the full one.
    """

    fmrec: str = ""  # the release that trained it
    trained_at: str = ""  # ISO 8601
    training_seconds: float = 0.0
    source: Source = Source()
    dataset: str = ""
    cursor: int = 0
    data: DataSummary = DataSummary()
    settings: ModelSettings = ModelSettings()
    provisional: bool = field(default=False, metadata=_IF_SET)
    warm: WarmStarts | None = None
    metrics: Metrics | None = None
    curves: Curves = Curves()


def as_json(value: Any) -> Any:
    """Metadata, or any part of it, as users see it: dictionaries and lists of what applies.

    >>> as_json(Errors(rmse=0.9, mae=0.7))
    {'rmse': 0.9, 'mae': 0.7}
    """
    if is_dataclass(value):
        return {name: as_json(getattr(value, name)) for name in _shown_fields(value)}
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [as_json(each) for each in value]
    return value


def _shown_fields(part: Any) -> list[str]:
    hidden = set()
    for each in fields(part):
        if each.metadata == _IF_SET and getattr(part, each.name) == each.default:
            hidden.add(each.name)
    if isinstance(part, RankingConfig):
        hidden |= {"ridge", "damping"} if part.loss == "softmax" else {"epochs"}
        if part.personal is None:
            hidden |= {"personal", "trend"}
    return [each.name for each in fields(part) if each.name not in hidden]
