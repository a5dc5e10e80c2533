"""Users who arrive after training, against the same users trained with. Their ratings go through the database."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks import lists, splits
from benchmarks.measure import Row, at_least, at_most, scratch
from benchmarks.ratings import rmse
from fmrec.store.changes import Change
from fmrec.store.feed import Feed
from trainer import train


def left_out() -> Iterator[Row]:
    for edition, every in (("ml-100k", 5), ("ml-1m", 10)):
        rows, test = splits.last(splits.ratings(edition), 5)
        late, test = rows["user_id"] % every == 0, test[test["user_id"] % every == 0].drop(columns="timestamp")
        relevant = test[test["rating"] >= 4].groupby("user_id")["item_id"].agg(set).to_dict()
        found = []
        for known, posted in ((rows, rows[:0]), (rows[~late], rows[late])):
            with scratch() as folder, closing(Feed(folder / "ratings.db")) as feed:
                model = train(
                    known, folder, folder / "ratings.db", validate=False, items=splits.attributes(edition)["items"]
                )
                changes = [
                    Change("event", str(u), str(i), float(r), int(t)) for u, i, r, t in posted.to_numpy().tolist()
                ]
                feed.append(model.live.dataset, [(change, None) for change in changes])
                top = {user: [int(entry["item_id"]) for entry in model.recommend(user)] for user in relevant}
                found.append((rmse(model.predict_table(test), test), lists.ndcg(top, relevant)))
        (error, gain), (folded_error, folded_gain) = found
        case = f"{edition}, last five, one user in {every} left out"
        yield at_most(f"{case}: RMSE", folded_error, error + 0.015, f"trained with: {error:.4f}")
        yield at_least(f"{case}: NDCG@10", folded_gain, 0.95 * gain, f"trained with: {gain:.4f}")


CASES = [left_out]
