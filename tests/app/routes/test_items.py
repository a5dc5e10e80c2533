"""Items that are added, changed or hidden."""

import pytest

from tests.app.calls import in_path, item_ids, listed, predicted, rate


def test_a_new_item_is_placed_searched_and_filtered_at_once(live):
    for item, genre in (("new/1", "Horror"), ("new/2", "Comedy")):
        fields = {
            "title": f"Nouveauté {genre} (2001)",
            "genres": [genre, "Fresh"],
            "price": 3,
            "in_stock": True,
        }
        reply = live.put(f"/items/{in_path(item)}", json=fields).json()
        assert reply.items() >= {"item_id": item, "price": 3, "hidden": False, "events": 0}.items()

    assert item_ids(listed(live, "0", "genre=fresh")) == ["new/1", "new/2"]
    by_rating = listed(live, "1", "genre=fresh&sort=rating&diversity=0.2")
    assert item_ids(by_rating) == ["new/2", "new/1"]
    assert predicted(live, "0", "new/1")["rating"] > predicted(live, "0", "new/2")["rating"] + 1
    assert item_ids(live.get("/items?q=nouveaute com").json()) == ["new/2"]
    assert live.get("/similar/new%2F1").json()["items"][0]["genres"][0] == "Horror"
    rate(live, "dee", {"new/2": 5})
    assert listed(live, "dee")["source"] == "personal"


def test_an_attribute_keeps_its_type(live):
    reply = live.put("/items/x", json={"year": "old"})
    assert reply.json()["detail"] == "attribute year must be a number"
    assert live.put("/items/7", json={"year": "1901"}).json()["year"] == 1901
    assert item_ids(listed(live, "nobody", "filter=year<1902")) == ["7"]


def test_a_description_may_be_long_and_have_line_breaks(live):
    text = "Two lines:\r\n\tthe second".ljust(10_000, ".")
    assert live.put("/items/8", json={"blurb": text}).json()["blurb"] == text
    assert live.put("/items", json={"items": [{"item_id": 9, "blurb": text}]}).is_success
    assert live.put("/items/9", json={"blurb": None}).json()["blurb"] is None


def test_a_hidden_item_leaves_every_list_and_keeps_its_fields(live):
    lists = [
        "/recommend/nobody?n=1000",
        "/recommend/2?include_seen=true&n=1000",
        "/similar/4?n=1000",
        "/items?n=1000",
    ]

    def lists_with_the_item():
        return [path for path in lists if "0" in item_ids(live.get(path).json())]

    assert live.put("/items/0", json={"hidden": True}).json()["title"] == "Matrix, The (1999)"
    assert lists_with_the_item() == []

    edited = live.get("/items/0").json() | {"hidden": False, "genres": ["Noir"]}
    assert live.put("/items/0", json=edited).is_success
    assert lists_with_the_item() == lists
    assert item_ids(listed(live, "nobody", "genre=Noir")) == ["0"]
    assert "0" not in item_ids(listed(live, "nobody", "genre=Horror&n=1000"))


def test_a_batch_counts_at_the_next_request(live):
    def on_offer():
        query = {"filter": "on_shelf AND cost < 20", "fields": "cost"}
        entries = live.get("/recommend/nobody", params=query).json()["items"]
        return {entry["item_id"]: entry["attributes"] for entry in entries}

    items = [{"item_id": item, "cost": item, "on_shelf": True} for item in (10, 15, 20)]
    assert live.put("/items", json={"items": items}).json()["stored"] == 3
    assert on_offer() == {"10": {"cost": 10}, "15": {"cost": 15}}

    items = [{"item_id": 10, "on_shelf": False}, {"movie_id": "20", "Cost": 9.5}]
    assert live.put("/items", json={"items": items}).is_success
    assert on_offer() == {"15": {"cost": 15}, "20": {"cost": 9.5}}
    assert "movie_id" not in live.get("/items/20").json()


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({"hiden": True}, "'hiden' is too like 'hidden'"),
        ({"is_hidden": True}, "'is_hidden' is too like 'hidden'"),
        ({"titel": "x"}, "'titel' is too like 'title'"),
        ({"genre": ["x"]}, "'genre' is too like 'genres'"),
        ({"year": "old"}, "attribute year must be a number"),
        ({"hidden": "yes"}, "hidden"),
        ({"size": {"width": 1}}, "size: a value is a number, true or false, text of up to"),
        ({"note": "a\0b"}, "note: a value is"),
        ({"note": "x" * 10_001}, "note: a value is"),
    ],
)
def test_one_bad_item_stores_nothing(live, fields, detail):
    batch = [{"item_id": "good"}, {"item_id": "bad", **fields}]
    in_batch = live.put("/items", json={"items": batch})
    alone = live.put("/items/bad", json=fields)
    assert "items.1" in in_batch.json()["detail"]
    for reply in (in_batch, alone):
        assert reply.status_code == 422
        assert detail in reply.json()["detail"]
    assert live.get("/items/good").status_code == live.get("/items/bad").status_code == 404


def test_a_batch_has_a_limit(live):
    reply = live.put("/items", json={"items": [{"item_id": "many"}] * 10_001})
    assert reply.status_code == 422
    assert live.get("/items/many").status_code == 404
