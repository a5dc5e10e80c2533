"""What an event counts for: the rating scale, an event's taste, and each taste's weight."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from fmrec.arrays import Bools, Floats, Ints
from fmrec.data.history import History
from fmrec.data.ids import as_id
from fmrec.errors import FmrecError

DISLIKED, NEUTRAL, LIKED = range(3)
# Shares of the way up the scale. On five stars, under 2.5 is disliked and 4 or more is liked.
_TASTE_BOUNDS = np.array([0.4, 0.7])
_STRENGTH_BOUNDS = np.array([0, 1], np.float32)

# What a disliked, a neutral and a liked event count for...
TARGET_WEIGHTS = np.array([0.1, 0.3, 1.0], np.float32)  # as the item to predict
HISTORY_WEIGHTS = np.array([-0.3, 0.5, 1.0], np.float32)  # in the history to predict from
POPULARITY_WEIGHTS = np.array([-0.25, 0.3, 1.0], np.float32)  # toward an item's popularity

# What a kind of event counts for if training has not seen it. A purchase, or no kind, counts for 1.
AGAINST = -0.5
_UNKNOWN_KIND = 0.3
_UNKNOWN_CART = 0.75

IMPRESSION = "impression"  # the kind that means only "shown", and enters no history

# The words, in the name of a kind of event, that speak against the item.
_NEGATIVE_WORDS = re.compile(
    r"\b(not|no|dislike[sd]?|disinterest(ed)?|uninterested|hate[sd]?|negative|thumbs? ?down"
    r"|down ?vote[sd]?|un(like|favou?rite|follow|subscribe|save)(s|d|ed)?|skip(s|ped)?|hide|hidden"
    r"|(return|refund|dismiss|reject|block)(s|ed)?|cancel(s|l?ed|l?ation)?|chargeback"
    r"|remov(e[sd]?|al)(from\w+)?|delete[sd]?|notinterested)\b"
    r"|不喜欢|不感兴趣|退货|退款|取消"
)
_PURCHASE_WORDS = re.compile(
    r"\b(purchased?|buy|bought|order(ed)?|transaction|sale|paid|payment|conversion|book(ed|ing))\b"
    r"|购买|下单"
)
_CART_WORDS = re.compile(r"(cart|basket|bag)\b|购物车|加购")


def as_kind(label: object) -> str | None:
    """A kind of event as it is kept: in lower case, with no space around it. None if blank."""
    if label is None:
        return None
    return as_id(label).strip().lower() or None


@lru_cache(maxsize=1024)
def is_negative(kind: str) -> bool:
    """Whether a kind of event, such as `remove_from_cart`, speaks against its item."""
    return _has_any(_NEGATIVE_WORDS, kind)


def is_purchase(kind: str) -> bool:
    """Whether a kind of event, such as `order_completed`, is what a shop hopes for."""
    return _has_any(_PURCHASE_WORDS, kind)


def _is_cart(kind: str) -> bool:
    """Whether a kind of event, such as `add_to_cart`, puts its item in a basket."""
    return _has_any(_CART_WORDS, kind) and not is_negative(kind)


def _has_any(words: re.Pattern[str], kind: str) -> bool:
    """Whether a kind's name has one of the words, whatever marks stand between its own."""
    spaced = re.sub(r"[\W_]+", " ", kind.lower())
    return words.search(spaced) is not None


@dataclass(frozen=True)
class Scale:
    """The lowest and the highest rating."""

    low: float
    high: float

    @cached_property
    def taste_bounds(self) -> Floats:
        """The least neutral rating and the least liked one."""
        return np.asarray(self.low + _TASTE_BOUNDS * (self.high - self.low))


@dataclass(frozen=True)
class Feedback:
    """What the events of one data set count for.

    kinds: their names by number, with "" first. weights: by name, with 1 for the goal.
    """

    scale: Scale | None
    kinds: tuple[str, ...] = ("",)
    weights: Mapping[str, float] = field(default_factory=dict)

    def numbers(self, kinds: Sequence[str]) -> Ints:
        """Each kind's number: (kinds,). One that the model lacks is numbered by its meaning."""
        return np.array([self._number(kind) for kind in kinds], np.int32)

    def strengths(self, history: History) -> Floats:
        """What each event counts for in a history, from -1 to 1: (events,).

        An event goes by its rating, or else by its kind. A negative kind, quantity or value counts
        against its item in any case.
        """
        strengths = HISTORY_WEIGHTS.take(_by_rating(history.ratings, self.scale))
        if history.kinds is not None:
            by_kind = self._by_number.take(history.kinds)
            strengths = np.where(np.isnan(history.ratings) | (by_kind < 0), by_kind, strengths)
        for amounts in (history.quantities, history.values):
            if amounts is not None:
                strengths[amounts < 0] = AGAINST
        return strengths

    def tastes(self, history: History) -> Ints:
        """(events,), see `tastes_of`."""
        return tastes_of(self.strengths(history))

    def carted(self, history: History) -> Bools:
        """Whether each event put its item in a basket: (events,)."""
        if history.kinds is None:
            return np.zeros(len(history.items), bool)
        return self._cart_by_number.take(history.kinds)

    def _number(self, kind: str) -> int:
        if kind in self._known:
            return self._known[kind]
        return len(self.kinds) + self._other_meanings.index((self._weight(kind), _is_cart(kind)))

    def _weight(self, kind: str) -> float:
        if kind in self.weights:
            return self.weights[kind]
        if is_negative(kind):
            return AGAINST
        if not kind or is_purchase(kind):
            return 1
        return _UNKNOWN_CART if _is_cart(kind) else _UNKNOWN_KIND

    @cached_property
    def _known(self) -> dict[str, int]:
        return {kind: number for number, kind in enumerate(self.kinds)}

    @cached_property
    def _other_meanings(self) -> list[tuple[float, bool]]:
        """Each weight that a kind the model lacks can have, for a cart and for any other kind."""
        weights = {AGAINST, _UNKNOWN_KIND, _UNKNOWN_CART, 1, *self.weights.values()}
        return list(product(sorted(weights), (False, True)))

    @cached_property
    def _by_number(self) -> Floats:
        others = [weight for weight, _ in self._other_meanings]
        return np.array([*map(self._weight, self.kinds), *others], np.float32)

    @cached_property
    def _cart_by_number(self) -> Bools:
        others = [is_cart for _, is_cart in self._other_meanings]
        return np.array([*map(_is_cart, self.kinds), *others])


def tastes_of(strengths: Floats) -> Ints:
    """DISLIKED for an event that counts against, LIKED if in full, else NEUTRAL: (events,)."""
    return _STRENGTH_BOUNDS.searchsorted(strengths, "right")


def _by_rating(ratings: Floats, scale: Scale | None) -> Ints:
    """The taste of each of ratings: (events,). An event with none (NaN) counts as liked."""
    if scale is None:
        return np.full(len(ratings), LIKED)
    return scale.taste_bounds.searchsorted(ratings, "right")


def targets(ratings: Floats, task: str, scale: Scale | None) -> Floats:
    """What the rating FM predicts: for classification, whether the item is liked."""
    if task == "classification":
        return np.asarray(_by_rating(ratings, scale) == LIKED, np.float32)
    return ratings


def check_rating(rating: float | None, scale: Scale | None) -> None:
    """Refuse a rating that is off the scale."""
    if rating is None or scale is None:
        return
    if not scale.low <= rating <= scale.high:
        raise FmrecError(f"rating {rating:g} is off the scale, {scale.low:g} to {scale.high:g}")


def as_written(rating: np.float32) -> float | None:
    """A stored rating as it was given: 0.1, and not float32's 0.10000000149."""
    return None if np.isnan(rating) else float(str(rating))
