"""Users who arrive after training, against the same users trained with. Their ratings go through the database."""

from collections.abc import Iterator
from contextlib import closing

import pandas as pd

from benchmarks import lists, splits
from benchmarks.measure import Row, at_least, at_most, scratch
from benchmarks.ratings import rmse
from fmrec.store.changes import Change
from fmrec.store.feed import Feed
from trainer import train


def _measure(
    edition: str, known: pd.DataFrame, posted: pd.DataFrame, test: pd.DataFrame
) -> tuple[pd.Series, lists.Lists]:
    """Predictions for `test`, and its users' lists."""
    with scratch() as folder, closing(Feed(folder / "ratings.db")) as feed:
        model = train(known, folder, folder / "ratings.db", items=splits.attributes(edition)["items"])
        changes = [Change("event", str(u), str(i), float(r), int(t)) for u, i, r, t in posted.to_numpy().tolist()]
        feed.append(model.live.dataset, [(change, None) for change in changes])
        top = {user: [int(entry["item_id"]) for entry in model.recommend(user)] for user in set(test["user_id"])}
        return pd.Series(model.predict(test.drop(columns="timestamp")), test.index), top


def left_out() -> Iterator[Row]:
    """A tenth of the users at a time: on ML-100K each tenth in turn, and on ML-1M one."""
    for edition, turns in (("ml-100k", 10), ("ml-1m", 1)):
        rows, test = splits.last(splits.ratings(edition), 5)
        test = test[test["user_id"] % 10 < turns]
        relevant = test[test["rating"] >= 4].groupby("user_id")["item_id"].agg(set).to_dict()
        predicted, top = _measure(edition, rows, rows[:0], test)
        error, gain = rmse(predicted, test), lists.ndcg(top, relevant)
        for turn in range(turns):
            late = rows["user_id"] % 10 == turn
            folded, folded_top = _measure(edition, rows[~late], rows[late], test[test["user_id"] % 10 == turn])
            predicted.update(folded)
            top.update(folded_top)
        case = f"{edition}, last five"
        yield at_most(f"{case}: RMSE", rmse(predicted, test), error + 0.015, f"trained with: {error:.4f}")
        yield at_least(f"{case}: NDCG@10", lists.ndcg(top, relevant), 0.95 * gain, f"trained with: {gain:.4f}")


CASES = [left_out]
