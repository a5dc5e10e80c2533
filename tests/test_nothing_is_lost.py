"""A state machine: whatever is done to a project, it serves what a plain model says it should."""

import asyncio
import os
import shutil
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, closing, contextmanager
from pathlib import Path

import polars as pl
import psycopg
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fmrec import FmrecError, Recommender
from fmrec.app.config import Config
from fmrec.app.main import create_app
from fmrec.data.changes import Change
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.retrain import job
from tests import plain_log
from tests.app.in_process import client_of
from tests.planted import START
from tests.processes import until
from trainer import train

USERS = ["0", "1", "newcomer"]
ITEMS = ["0", "1", "new"]
FIELDS = ["item_id", "rating", "timestamp", "event", "order_id", "quantity", "value"]
# Shrinking would train thousands of models.
RUNS = settings(max_examples=8, stateful_step_count=30, phases=[Phase.generate])

users = st.sampled_from(USERS)
items = st.sampled_from(ITEMS)


def export(edition):
    """The source's events. Editions differ in their ratings, and in which pairs they lack."""
    return [
        Change("event", str(user), str(item), 1.0 + (user + item + edition) % 5, START + 2 * item)
        for user in range(8)
        for item in range(5)
        if (user + item + edition) % 7
    ]


class PlainModel:
    """What should be there: the source that the live version read, and every write over it."""

    def __init__(self):
        self.source_of_version = {}
        self.writes = []
        self.items = {item: {"title": f"Item {item}", "hidden": False} for item in ("0", "1")}

    def history(self, version, user):
        source = [event._replace(kind="source") for event in self.source_of_version[version]]
        events = plain_log.histories(source, plain_log.with_visitors_deleted(self.writes))[user]
        return as_history(event._asdict() for event in events)


def as_history(ratings):
    return Counter(tuple(event.get(name) for name in FIELDS) for event in ratings)


class Project(RuleBasedStateMachine):
    """A folder with a source and models, and the real application serving from it."""

    def __init__(self, root, postgres):
        super().__init__()
        self.postgres = postgres
        self.database = postgres or "data/fmrec.db"
        self.root = root
        self.expected = PlainModel()
        self.loop = asyncio.Runner()
        self.service = AsyncExitStack()
        if postgres:
            self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        os.chdir(tempfile.mkdtemp(dir=root))
        self.source_file = Path("ratings.csv")
        self.overwrite_source(0)
        titles = {"item_id": list("01234"), "title": [f"Item {item}" for item in "01234"]}
        pl.DataFrame(titles).write_csv("items.csv")
        self.train_on(self.source_file)
        self.start()

    def teardown(self):
        self.stop()
        self.loop.close()

    # Writes

    @initialize(user=users, item=items)
    def store_something_to_lose(self, user, item):
        self.delete_user(user)
        self.post("newcomer", item, rating=5, second=0)
        self.post_event("1", item, event="purchase", order_id="007", quantity=2, value=19.99)
        self.change_item(item, title=None, hidden=True)

    @rule(user=users, item=items, rating=st.sampled_from([1, 3, 5]), second=st.integers(-1, 3))
    def post(self, user, item, rating, second):
        timestamp = START + 2 * second + 1  # before, between or after the source's events
        body = {"user_id": user, "item_id": item, "rating": rating, "timestamp": timestamp}
        assert self.call("POST", "/ratings", json=body).status_code == 200
        self.expected.writes.append(Change("event", user, item, rating, timestamp))

    @rule(
        user=users,
        item=items,
        event=st.sampled_from(["view", "purchase", "refund", "impression"]),
        order_id=st.sampled_from([None, "007", "A-1"]),
        quantity=st.sampled_from([None, 2, -1]),
        value=st.sampled_from([None, 1234567.89]),
    )
    def post_event(self, user, item, **fields):
        body = {"user_id": user, "item_id": item, "timestamp": START + 1, **fields}
        assert self.call("POST", "/ratings", json=body).status_code == 200
        self.expected.writes.append(Change("event", user, item, timestamp=START + 1, **fields))

    @rule(user=users, item=items)
    def delete_rating(self, user, item):
        assert self.call("DELETE", f"/users/{user}/ratings/{item}").status_code == 204
        self.expected.writes.append(Change("unrate", user, item, timestamp=int(time.time())))

    @rule(user=users)
    def delete_user(self, user):
        assert self.call("DELETE", f"/users/{user}").status_code == 204
        self.expected.writes.append(Change("forget", user))

    @rule(ids=st.permutations(USERS))
    def merge(self, ids):
        user, visitor, _ = ids
        assert self.call("POST", f"/users/{user}/merge", json={"from": visitor}).status_code == 204
        merge = Change("merge", user, timestamp=int(time.time()), visitor_id=visitor)
        self.expected.writes.append(merge)

    @rule(item=items, title=st.sampled_from([None, "Up", "Heat"]), hidden=st.booleans())
    def change_item(self, item, title, hidden):
        fields = {"title": title} if title else {"hidden": hidden}
        assert self.call("PUT", f"/items/{item}", json=fields).status_code == 200
        self.expected.items.setdefault(item, {}).update(fields)

    # Training

    @rule(force=st.booleans())
    def retrain(self, force):
        ModelStore("models").unpin()
        is_changed = self.source != self.expected.source_of_version[self.live()]
        result = self.run_retrain(force=force or is_changed)
        assert result.outcome in ("published", "unchanged"), result.reason
        assert "snapshot" not in result.reason
        self.check_trained_model()

    @rule()
    def train_with_no_data(self):
        train(database=self.database)
        self.check_trained_model()

    @precondition(lambda _: ModelStore("models").live().previous)
    @rule()
    def roll_back(self):
        ModelStore("models").rollback()

    @rule(edition=st.integers(0, 3))
    def overwrite_source(self, edition):
        self.source = export(edition)
        columns = ["user_id", "item_id", "rating", "timestamp"]
        rows = [[getattr(event, name) for name in columns] for event in self.source]
        pl.DataFrame(rows, columns, orient="row").write_csv(self.source_file)

    def may_rename(self):
        """Once a run, and only a source that is as it was trained on."""
        is_as_trained = self.source == self.expected.source_of_version[self.live()]
        return is_as_trained and self.source_file.name == "ratings.csv"

    @precondition(may_rename)
    @rule()
    def rename_source(self):
        earlier = self.source_file
        self.source_file = earlier.rename(f"new-{earlier}")
        self.train_on(self.source_file)
        earlier.symlink_to(self.source_file)  # for the versions that a rollback may reach

    # Operating

    @rule()
    def restart(self):
        self.stop()
        self.start()

    @rule(keep_original=st.booleans())
    def move_folder(self, keep_original):
        self.stop()
        original = Path.cwd()
        os.chdir(tempfile.mkdtemp(dir=self.root))
        shutil.copytree(original, ".", symlinks=True, dirs_exist_ok=True)
        if not keep_original:
            shutil.rmtree(original)
        self.start()

    @rule(impostor=st.booleans(), restart=st.booleans())
    def swap_database(self, impostor, restart):
        """For none, or for another project's that has a data set of the same name."""
        dataset = ModelStore("models").metadata(self.live()).dataset
        with self.database_set_aside(), closing(EventLog(self.database)) as wrong:
            if impostor:
                wrong.database.registry.register(dataset, "another token")
            before = wrong.datasets()
            if restart:
                self.restart()
            assert self.call("DELETE", "/users/0").status_code == 503
            assert "check --database" in self.call("GET", "/health/ready").json()["detail"]
            assert self.call("GET", "/recommend/0").status_code == 503
            assert self.run_retrain(force=True).outcome == "failed"
            with pytest.raises(FmrecError, match="check --database"):
                train(self.source_file, database=self.database)
            assert wrong.datasets() == before
            assert self.postgres or Path("data").exists() == impostor
        until(lambda: self.call("GET", "/health/ready").is_success)

    @invariant()
    def serves_what_is_expected(self):
        live = self.live()
        until(lambda: self.call("GET", "/health/ready").json().get("model_version") == live)
        for user in USERS:
            served = self.call("GET", f"/users/{user}/ratings").json()["ratings"]
            assert as_history(served) == self.expected.history(live, user)
        for item, fields in self.expected.items.items():
            served = self.call("GET", f"/items/{item}").json()
            assert {name: served[name] for name in fields} == fields

    # The means

    def check_trained_model(self):
        """The live model has every write by itself, without the database."""
        self.expected.source_of_version[self.live()] = self.source
        trained = Recommender.load(database=None)
        for user in USERS:
            assert as_history(trained.ratings(user)) == self.expected.history(self.live(), user)

    def train_on(self, file):
        train(file, database=self.database, items="items.csv", only="ranking", validate=False)
        self.check_trained_model()

    def run_retrain(self, force):
        with closing(EventLog(self.database)) as event_log:
            return job.run(ModelStore("models"), event_log, None, {}, keep=3, force=force)

    def live(self):
        return ModelStore("models").live().version

    def start(self):
        models = str(Path("models").absolute())
        app = create_app(Config(models=models, database=self.database, access_log=False))
        self.client = self.loop.run(self.service.enter_async_context(client_of(app)))

    def stop(self):
        self.loop.run(self.service.aclose())

    def call(self, method, path, **details):
        return self.loop.run(self.client.request(method, path, **details))

    def sql(self, statements):
        with psycopg.connect(self.postgres) as connection:
            connection.execute(statements)

    @contextmanager
    def database_set_aside(self):
        if self.postgres:
            self.sql("ALTER SCHEMA public RENAME TO aside; CREATE SCHEMA public")
        else:
            Path("data").rename("aside")
        try:
            yield
        finally:
            if self.postgres:
                self.sql("DROP SCHEMA public CASCADE; ALTER SCHEMA aside RENAME TO public")
            else:
                shutil.rmtree("data", ignore_errors=True)
                Path("aside").rename("data")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_stored_is_lost(kind, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that the working folder is restored
    postgres = request.getfixturevalue("postgres") if kind == "postgres" else None
    run_state_machine_as_test(lambda: Project(tmp_path, postgres), settings=RUNS)
