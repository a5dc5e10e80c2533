import time
from contextlib import closing

import pytest

from fmrec import Recommender
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer import pipeline
from fmrec.trainer.retrain import job
from tests import planted
from trainer import train

QUICK = {"factors": 6, "iterations": 30, "only": "rating", "validate": False}


class Site:
    """The working folder, with the planted tables as CSV, a model store and a database."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.store = ModelStore("models")
        self.event_log = EventLog("data/fmrec.db")
        self._monkeypatch = monkeypatch
        self.export(planted.ratings())
        planted.items().write_csv("items.csv")
        planted.users().write_csv("users.csv")

    def export(self, rows, name="ratings.csv"):
        rows.write_csv(name)

    def train(self, data="ratings.csv", **options):
        return train(data, **(QUICK | options))

    def post(self, *changes):
        """Store changes as the service would, for the live model's data set."""
        dataset = self.store.metadata(self.store.live().version).dataset
        now = int(time.time())
        dated = [change._replace(timestamp=change.timestamp or now) for change in changes]
        self.event_log.append(dataset, [(change, None) for change in dated])

    def retrain(self, data=None, keep=5, force=False, fresh=False, **given):
        return job.run(self.store, self.event_log, data, given, keep, force, fresh)

    def during_training(self, action):
        """Call `action` in every later run, after it has read its data."""
        fit = pipeline.fit

        def interrupted(inputs, warm):
            action()
            return fit(inputs, warm)

        self._monkeypatch.setattr(pipeline, "fit", interrupted)

    def snapshot(self):
        """The bytes of the one snapshot."""
        (file,) = (self.folder / "models").glob("snapshot-*")
        return file.read_bytes()

    def as_trained(self):
        """The live model, without what was stored since."""
        return Recommender.load(database=None)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path, monkeypatch)
    with closing(site.event_log):
        yield site
