"""Users who arrive after training, through the database, against the same users trained with."""

from collections.abc import Iterator

import pandas as pd

from benchmarks import lists, splits
from benchmarks.measure import Row, at_least, at_most, scratch
from benchmarks.ratings import rmse
from fmrec import Recommender
from fmrec.app.config import MAX_BATCH
from trainer import train

_TURNS = 10
_RMSE_MARGIN = 0.015
_LEAST_NDCG_SHARE = 0.95


def post(model: Recommender, rows: pd.DataFrame) -> None:
    """Store the rows as events, in the model's database."""
    for start in range(0, len(rows), MAX_BATCH):
        model.post_ratings(rows[start : start + MAX_BATCH].to_dict("records"))


def _measure(
    edition: str,
    known: pd.DataFrame,
    posted: pd.DataFrame,
    test: pd.DataFrame,
    only: str | None = None,
) -> tuple[pd.Series, lists.Lists]:
    """Predictions for `test`, and its users' lists."""
    items = splits.attributes(edition)["items"]
    with scratch() as folder:
        model = train(known, folder, folder / "ratings.db", only=only, items=items)
        post(model, posted)
        top = {user: lists.top_items(model, user) for user in set(test["user_id"])}
        predicted = model.predict(test.drop(columns="timestamp"))
        return pd.Series(predicted, test.index), top


def _left_out(edition: str, rated_turns: int) -> Iterator[Row]:
    """Each tenth of the users in turn. To save time, only the first `rated_turns` measure RMSE."""
    rows, test = splits.last(splits.ratings(edition), 5)
    relevant = splits.relevant(test)
    rated = test["user_id"] % _TURNS < rated_turns
    predicted, top = _measure(edition, rows, rows[:0], test)
    trained_rmse = rmse(predicted[rated], test[rated])
    trained_ndcg = lists.ndcg(top, relevant)

    for turn in range(_TURNS):
        late = rows["user_id"] % _TURNS == turn
        their_test = test[test["user_id"] % _TURNS == turn]
        only = None if turn < rated_turns else "ranking"
        folded, folded_top = _measure(edition, rows[~late], rows[late], their_test, only)
        predicted.update(folded)
        top.update(folded_top)

    yield at_most(
        f"{edition}, last five: RMSE",
        rmse(predicted[rated], test[rated]),
        limit=trained_rmse + _RMSE_MARGIN,
        peer=f"trained with: {trained_rmse:.4f}",
    )
    yield at_least(
        f"{edition}, last five: NDCG@10",
        lists.ndcg(top, relevant),
        limit=_LEAST_NDCG_SHARE * trained_ndcg,
        peer=f"trained with: {trained_ndcg:.4f}",
    )


def ml_100k() -> Iterator[Row]:
    return _left_out("ml-100k", rated_turns=_TURNS)


def ml_1m() -> Iterator[Row]:
    return _left_out("ml-1m", rated_turns=1)


CASES = [ml_100k, ml_1m]
