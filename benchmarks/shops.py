"""NDCG@10 on real shops: trained on everything before a date, tested on the purchases after it.

*All* counts every purchase and uses the default call. *New* counts the items that are not in the
history, with `include_seen=False`. Each shop's first date has those two in the suite `overview`.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from benchmarks import lists, shop_data, slots
from benchmarks.lists import Contest, Result, Test
from benchmarks.measure import Row
from benchmarks.shop_data import Cut
from fmrec import Recommender

# Each shop's events, the days that a test lasts, and the dates at which they are cut.
_SHOPS = {
    "Online Retail": (shop_data.online_retail, 28, ["2011-10-01", "2011-11-01"]),
    "Retail Rocket": (
        shop_data.retail_rocket,
        48,
        ["2015-08-01", "2015-07-15", "2015-08-15", "2015-09-01"],
    ),
    "Groceries": (shop_data.groceries, 28, ["2017-12-01", "2017-09-01"]),
}
_OVER_COUNTING = 1.03
_LIFT_TOLERANCE = 1 / 3


class Trial(NamedTuple):
    """A shop at one date, and the default model. The contest's tests are *all* and *new*."""

    case: str
    cut: Cut
    contest: Contest
    seconds: float
    model: Recommender


@cache  # so that the suites of one run share their models
def trial(shop: str, number: int) -> Trial:
    """At the shop's date of that number."""
    events, days, dates = _SHOPS[shop]
    cut = Cut.of(events(), dates[number], days)
    tests = [
        Test(cut.relevant(only_new=False), with_own_items=True),
        Test(cut.relevant(only_new=True), options={"include_seen": False}),
    ]
    items = shop_data.retail_items(cut.past) if shop == "Online Retail" else None
    seconds, model = lists.trained(cut.past, items=items)
    contest = Contest(cut.past, tests, is_shop=True)
    return Trial(f"{shop}, {dates[number]}", cut, contest, seconds, model)


def targets(of_all: Result, of_new: Result) -> list[float]:
    """Beat counting on all purchases, and every peer on new items."""
    return [of_all.over("counting", _OVER_COUNTING), of_new.best_peer()]


def _against_peers(case: str, of_all: Result, of_new: Result) -> Iterator[Row]:
    for_all, for_new = targets(of_all, of_new)
    yield of_all.row(f"{case}, all", for_all)
    yield of_new.row(f"{case}, new", for_new)


def _lift(at: Trial) -> Row:
    """The lift that training reports should be near the one that the next weeks show."""
    metrics = at.model.model.metadata.metrics
    reported = metrics.ndcg / metrics.baselines.recently_popular.ndcg
    of_all, _ = at.contest.tests
    popular = at.contest.score(at.contest.peers.recently_popular(), of_all)
    found = of_all.ndcg(at.model) / popular.ndcg
    met = abs(reported - found) <= _LIFT_TOLERANCE * found
    case = f"{at.case}, lift over recent popularity"
    return Row(case, f"reported {reported:.2f}×", f"then {found:.2f}×", "within a third", met)


def _both_dates(shop: str) -> Iterator[Row]:
    yield _lift(trial(shop, 0))
    second = trial(shop, 1)
    yield _lift(second)
    yield from _against_peers(second.case, *second.contest.results(second.model))


def online_retail() -> Iterator[Row]:
    yield from _both_dates("Online Retail")
    for number, target in enumerate([0.22, None]):
        at = trial("Online Retail", number)
        yield from slots.rest_of_order(at.case, at.model, at.cut, target)
        yield slots.audience(at.case, at.model, at.cut)


def retail_rocket() -> Iterator[Row]:
    """A date has about a hundred buyers, so the other three are pooled."""
    trials = [trial("Retail Rocket", number) for number in (1, 2, 3)]
    results = [at.contest.results(at.model) for at in trials]
    of_all, of_new = (Result.pooled(list(each)) for each in zip(*results, strict=True))
    return _against_peers("Retail Rocket, three other dates", of_all, of_new)


def groceries() -> Iterator[Row]:
    return _both_dates("Groceries")


CASES = [online_retail, retail_rocket, groceries]
