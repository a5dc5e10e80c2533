"""Trending, rotation and a program's writes, through HTTP, Python and the command."""

import time

import numpy as np
import polars as pl
import pytest

from fmrec import FmrecError, Recommender
from tests.app.calls import history, item_ids, listed
from tests.processes import fmrec, server
from tests.shops import guest_id
from trainer import train

NOW = int(time.time())
HOUR = 3600
ITEMS = 40
# The lower an item's number, the more users it has.
CLICKS = pl.DataFrame(
    [
        (str(user), str(item), NOW - 30 * 24 * HOUR + user)
        for user in range(ITEMS)
        for item in range(user + 1)
        if (user + item) % 3 or item > 5
    ],
    ["user_id", "item_id", "timestamp"],
    orient="row",
)
PRICES = pl.DataFrame({"item_id": range(ITEMS), "price": np.arange(ITEMS) + 0.5})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    quick = {"iterations": 3, "validate": False}
    train(CLICKS, folder / "models", folder / "db", items=PRICES, **quick)
    return folder


@pytest.fixture(scope="module")
def api(folder):
    with server("serve", "--database", folder / "db", cwd=folder) as api:
        yield api


@pytest.fixture
def program(folder):
    return Recommender.load(folder / "models", database=folder / "db")


def command(folder, *arguments):
    output = fmrec(*arguments, "--database", folder / "db", cwd=folder).stdout
    return pl.read_csv(output.encode(), infer_schema=False, raise_if_empty=False)


def ids(entries):
    return [entry["item_id"] for entry in entries]


def test_posted_events_trend_at_once_and_lift_a_strangers_list(api, program, folder):
    assert "39" not in item_ids(listed(api, "stranger"))
    program.post_ratings({"user_id": f"fan {n}", "item_id": 39} for n in range(60))

    found = api.get("/trending?n=3").json()["items"]
    assert (found[0]["item_id"], found[0]["score"]) == ("39", 61)
    assert program.trending(3) == found
    assert command(folder, "trending", "-n", 3)["item_id"].to_list() == ids(found)
    assert [entry["score"] for entry in program.trending(2, days=1e-5)] == [60, 0]

    first = listed(api, "stranger")["items"][0]
    assert first["item_id"] == "39"
    assert program.explain("stranger", 39)["score"] == pytest.approx(first["score"])
    assert next(program.recommend_many(["stranger"])).scores[0] == pytest.approx(first["score"])

    options = {"filter": "price < 30", "promote": "price > 29", "fields": "price"}
    page = api.get("/trending", params={"n": 4, **options}).json()["items"]
    assert [entry["attributes"]["price"] for entry in page if entry["promoted"]] == [29.5]
    assert "39" not in ids(page)
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    prices = command(folder, "trending", "-n", 4, *flags)["price"].cast(float)
    assert prices.to_list() == [entry["attributes"]["price"] for entry in page]
    for days in ("0", "366", "nan"):
        assert api.get(f"/trending?days={days}").status_code == 422


@pytest.mark.parametrize("user", ["2", "a stranger"])
def test_an_ignored_item_sinks_and_pages_stay_put_while_more_is_shown(api, program, folder, user):
    def show(items, **more):
        shown = [
            {"user_id": user, "item_id": item, "event": "impression", **more} for item in items
        ]
        api.post("/ratings", json={"ratings": shown}).raise_for_status()

    best, *others = item_ids(listed(api, user, "n=30"))
    for hours in (3, 2, 1):
        show([best], timestamp=NOW - hours * HOUR)
    rotated = [*others[:10], best, *others[10:]]

    paged = []
    for offset in range(0, 30, 5):
        page = item_ids(listed(api, user, f"n=5&offset={offset}"))
        show(page)
        paged += page
    assert paged == rotated == ids(program.recommend(user, 30))
    assert command(folder, "recommend", user, "-n", 12)["item_id"].to_list() == rotated[:12]
    assert best not in dict(history(api, user))


def test_a_programs_writes_reach_the_service(api, program, folder):
    event = {"user_id": "phone", "item_id": np.int64(1), "value": np.float32(2), "event_id": 1}
    program.post_ratings([event, event, {"user_id": "laptop", "item_id": 2, "rating": None}])
    program.merge("ada", "phone")
    command(folder, "merge", "ada", "--from", "laptop")
    assert sorted(history(api, "ada")) == [("1", None), ("2", None)]
    program.delete_rating("ada", 2)
    assert [event["value"] for event in program.ratings("ada")] == [2]
    program.delete_user("ada")
    assert history(api, "ada") == history(api, "phone") == []


@pytest.mark.parametrize(
    "fault",
    [
        {"user_id": None},
        {"user_id": guest_id("1")},
        {"item_id": "a\nb"},
        {"item_id": "\ud800"},
        {"item_id": float("nan")},
        {"item_id": ["1"]},
        {"rating": 5},
        {"value": float("nan")},
        {"quantity": "2"},
        {"quantity": 10**400},
        {"timestamp": NOW * 1000},
        {"timestamp": -1e14},
        {"context": "web"},
        {"context": {"device": "phone"}},
        {"ratng": 1},
    ],
)
def test_a_programs_faulty_batch_is_refused_whole(program, fault):
    sound = {"user_id": "bob", "item_id": 1}
    with pytest.raises(FmrecError, match=f"ratings.1: {next(iter(fault))}"):
        program.post_ratings([sound, sound | fault])
    assert program.ratings("bob") == []


def test_a_program_with_no_database_cannot_write(folder):
    with pytest.raises(FmrecError, match="has none"):
        Recommender.load(folder / "models", database=None).delete_user("ada")
