"""NDCG@10 on MovieLens under other protocols than the overview's, with the ranking FM alone."""

from collections.abc import Callable, Iterator

import pandas as pd

from benchmarks import lists, splits
from benchmarks.lists import Contest, Result, Test
from benchmarks.measure import Row


def _compare(
    case: str,
    edition: str,
    split: splits.Split,
    target: Callable[[Result], float] = Result.best_peer,
    later: pd.DataFrame | None = None,
) -> Row:
    rows, held = split
    test = Test(splits.relevant(held))
    _, model = lists.trained(rows, only="ranking", **splits.attributes(edition))
    (result,) = Contest(rows, [test], later=later).results(model)
    return result.row(case, target(result))


def _cut_at_one_date(rows: pd.DataFrame, count: int) -> tuple[splits.Split, pd.DataFrame]:
    """Of the rows after the date, each user's last `count` are the test; the rest arrive later."""
    before, after = splits.one_date(rows)
    later, test = splits.last(after, count)
    return (before, test), later


def _three_a_user(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=1).groupby("user_id").head(3)


def one_date() -> Iterator[Row]:
    """Nothing after one date is trained on."""
    split, later = _cut_at_one_date(splits.ratings("ml-1m"), 5)
    yield _compare(
        "ml-1m, one date", "ml-1m", split, lambda result: result.over("EASE", 1.5), later
    )


def no_order() -> Iterator[Row]:
    """A random fifth of the events, with no ratings or times."""
    for edition in ("ml-1m", "ml-100k"):
        yield _compare(f"{edition}, no order", edition, splits.no_order(splits.ratings(edition)))


def thinned() -> Iterator[Row]:
    """ML-1M made as sparse as a shop's data."""
    rows = splits.ratings("ml-1m").drop(columns="rating")
    few = _three_a_user(rows)
    cases = {
        "3 random events a user, last one": splits.last(few, 1),
        "3 random events a user, no order": splits.no_order(few),
        "10% of events, no order": splits.no_order(rows.sample(frac=0.1, random_state=1)),
    }
    for case, split in cases.items():
        yield _compare(f"ml-1m, {case}", "ml-1m", split)

    # Visits: each user's day becomes a new visitor, with three of that day's events.
    visitor = rows.groupby(["user_id", rows["timestamp"] // splits.DAY]).ngroup()
    split, later = _cut_at_one_date(_three_a_user(rows.assign(user_id=visitor)), 1)
    yield _compare("ml-1m, visits of up to 3 events, one date", "ml-1m-visits", split, later=later)


CASES = [one_date, no_order, thinned]
