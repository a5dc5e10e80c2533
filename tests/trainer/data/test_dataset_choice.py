"""Any data continues the store's data set, and nothing stored is left behind without a question."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from fmrec import FmrecError, Recommender
from fmrec.cli import training
from fmrec.data.changes import Change
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer import pipeline
from tests import planted
from tests.processes import fmrec
from tests.store.test_format_1 import STORED
from trainer import train

QUICK = {"only": "rating", "iterations": 2, "validate": False}
NO_FLAGS = {"items": None, "users": None, "dataset": None}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """The working folder, with ratings.csv and unrelated.csv."""
    folder = tmp_path / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    planted.ratings().write_csv("ratings.csv")
    planted.ratings().with_columns(pl.col("item_id") + "x").write_csv("unrelated.csv")
    return folder


def store_changes(dataset):
    """Delete user 7, and post more ratings than the source has."""
    changes = [Change("forget", "7")]
    changes += [Change("event", f"new-{user}", "1", 5.0, 1) for user in range(7000)]
    with closing(EventLog("data/fmrec.db")) as event_log:
        event_log.append(dataset, [(change, None) for change in changes])


def in_service(data="ratings.csv", **options):
    """Train, and store changes. Returns the data set's name."""
    dataset = train(data, **QUICK, **options).dataset
    store_changes(dataset)
    return dataset


def has_the_changes(recommender):
    return recommender.ratings(7) == [] and len(recommender.ratings("new-1")) == 1


def test_a_renamed_file_in_a_moved_folder_continues_the_data_set(shop, monkeypatch):
    in_service()
    train()
    monkeypatch.chdir(shop.rename(shop.with_name("moved")))
    Path("ratings.csv").rename("renamed.csv")
    assert has_the_changes(train("renamed.csv", **QUICK))


def test_up_after_a_move_neither_trains_nor_undoes_a_rollback(shop, monkeypatch):
    in_service()
    train()
    monkeypatch.chdir(shop.rename(shop.with_name("moved")))
    store = ModelStore("models")
    assert not training.is_needed(store, "ratings.csv", NO_FLAGS)
    assert training.is_needed(store, "ratings.csv", NO_FLAGS | {"dataset": "another"})
    store.rollback()
    assert training.is_needed(store, "unrelated.csv", NO_FLAGS)
    Path("ratings.csv").rename("renamed.csv")
    assert not training.is_needed(store, "renamed.csv", NO_FLAGS)


def test_a_copy_reads_its_own_file_and_a_file_outside_stays_where_it_is(shop, monkeypatch):
    outside = shop.with_name("items.csv")
    planted.items().write_csv(outside)
    train("ratings.csv", items=outside, **QUICK)
    monkeypatch.chdir(shutil.copytree(shop, shop.parent / "copies" / "shop"))
    planted.ratings()[24:].write_csv("ratings.csv")
    metadata = train().model.metadata
    assert metadata.data.rows == 5760 - 24
    assert metadata.source.options["items"] == str(outside)


@pytest.mark.parametrize("data", ["ratings.csv", planted.ratings()], ids=["file", "frame"])
def test_with_no_data_the_live_source_is_trained_with_its_options(data):
    in_service(data, factors=3)
    fmrec("train", cwd=".")
    trained = Recommender.load(database=None)
    assert has_the_changes(trained)
    assert trained.model.metadata.source.options == QUICK | {"factors": 3}


def test_two_projects_on_one_source_and_one_database_are_separate():
    with closing(sqlite3.connect("shop.db")) as connection:
        pd.read_csv("ratings.csv").to_sql("ratings", connection, index=False)
    in_service("sqlite:///shop.db", models="north", query="SELECT * FROM ratings")
    south = train("sqlite:///shop.db", "south", query="SELECT * FROM ratings LIMIT 5700", **QUICK)
    assert south.ratings(7)
    assert south.ratings("new-1") == []
    assert has_the_changes(Recommender.load("north"))


def test_a_folder_named_as_a_movielens_edition_is_ones_own():
    in_service()
    Path("ml-1m").mkdir()
    assert has_the_changes(train(shutil.copy("ratings.csv", "ml-1m"), **QUICK))


@pytest.mark.parametrize("data", ["sample", "unrelated.csv"])
def test_other_data_stops_with_the_choices_only_if_something_is_stored(data):
    train("ratings.csv", **QUICK)
    train(data, **QUICK)
    dataset = in_service()
    with pytest.raises(FmrecError, match=f"--dataset {dataset} .* or --dataset with a new name"):
        train(data, **QUICK)
    assert train(data, dataset="new", **QUICK).ratings(7)
    assert has_the_changes(train(dataset=dataset))


def test_a_write_during_the_training_is_not_left_behind(monkeypatch):
    dataset = train("ratings.csv", **QUICK).dataset
    fit = pipeline.fit

    def interrupted(inputs, provisional):
        store_changes(dataset)
        return fit(inputs)

    monkeypatch.setattr(pipeline, "fit", interrupted)
    with pytest.raises(FmrecError, match=f"would leave data set {dataset}"):
        train("sample", **QUICK)
    assert has_the_changes(Recommender.load())


@pytest.mark.parametrize("data", [None, "ratings.csv"])
def test_a_lost_model_store_stops_with_the_choices(data, shop, monkeypatch):
    dataset = in_service()
    monkeypatch.chdir(shutil.copytree(shop, shop.with_name("copy")))
    shutil.rmtree("models")
    with pytest.raises(FmrecError, match=f"has no model of data set {dataset}"):
        train(data, **QUICK)
    with pytest.raises(FmrecError, match="name its data too"):
        train(dataset=dataset)
    assert has_the_changes(train("ratings.csv", dataset=dataset, **QUICK))


def test_datasets_lists_what_is_stored_and_what_format_1_left_can_be_taken_up(shop):
    def listed():
        return [line.split() for line in fmrec("datasets", cwd=".").stdout.splitlines()[1:]]

    Path("data").mkdir()
    shutil.copy(STORED / "fmrec.db", "data")
    ((old, state, *_),) = listed()
    assert state == "-"
    in_service(dataset="shop")
    assert ["shop", "live", "7,000", "1", "0", str(shop / "ratings.csv"), "../models"] in listed()
    assert train("ratings.csv", dataset=old, **QUICK).ratings(3) == []
