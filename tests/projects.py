"""A tiny project, which is quick to post to and retrain."""

import polars as pl

from fmrec import Recommender
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.retrain import job
from tests.planted import START
from trainer import train

SOURCE = pl.DataFrame(
    [
        (str(user), str(item), 1.0 + (user + item) % 5, START + item // 2, "calm" if user else None)
        for user in range(6)
        for item in range(4)
    ],
    ["user_id", "item_id", "rating", "timestamp", "mood"],
    orient="row",
)


class Project:
    """A source file, its models and its log."""

    def __init__(self, folder, source):
        self.file = folder / "source.csv"
        source.write_csv(self.file)
        self.store = ModelStore(folder / "models")
        self.models = folder / "models"
        self.log = EventLog(folder / "db")
        quick = {"only": "ranking", "validate": False}
        self.dataset = train(self.file, self.models, self.log.file, **quick).dataset

    def post(self, *changes):
        self.log.append(self.dataset, [(change, None) for change in changes])

    def retrain(self):
        assert job.run(self.store, self.log, None, {}, keep=9, force=True).outcome == "published"

    def served(self, user, field):
        ratings = Recommender.load(self.models, database=self.log.file).ratings(user)
        return [rating[field] for rating in ratings]
