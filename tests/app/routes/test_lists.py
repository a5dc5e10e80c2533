def test_a_users_list_equals_the_librarys(api, recommender):
    query = {"n": 4, "genre": ["Drama", "Horror"], "exclude": [2, "nope"], "offset": 1}
    reply = api.get("/recommend/1", params=query).json()
    expected = recommender.recommend(1, 4, genre=["Drama", "Horror"], exclude=[2], offset=1)
    assert reply["items"] == expected
    assert reply["user_id"] == "1"
    assert reply["source"] == "personal"


def test_a_stranger_gets_the_popular_list(api):
    reply = api.get("/recommend/a%2Fb%20%E6%9D%B1%25").json()
    assert reply["user_id"] == "a/b 東%"
    assert reply["source"] == "popular"
    assert len(reply["items"]) == 10


def test_a_filter_may_leave_nothing(api):
    assert api.get("/recommend/1?genre=Opera").json()["items"] == []


def test_a_posted_historys_list_equals_the_librarys(api, recommender):
    history = [{"movie_id": 4, "rating": 5}, {"item_id": "x"}]
    reply = api.post("/recommend", json={"history": history, "n": 200}).json()
    assert reply["items"] == recommender.recommend(history=[{"item_id": 4, "rating": 5}], n=200)
    assert reply["unknown_items"] == ["x"]


def test_a_posted_history_must_be_on_the_scale(api):
    reply = api.post("/recommend", json={"history": [{"item_id": 1, "rating": 6}]})
    assert reply.status_code == 422
    assert "rating 6 is off the scale" in reply.json()["detail"]


def test_a_users_attribute_that_is_no_value_is_refused_in_one_message(api):
    assert api.post("/recommend", json={"attributes": {"club": None}}).is_success
    detail = api.post("/recommend", json={"attributes": {"club": {}}}).json()["detail"]
    assert detail.startswith("attributes.club: a value is a number")
    assert ";" not in detail


def test_every_list_takes_a_filter_a_promotion_and_fields(api):
    options = {"filter": "year >= 2000", "promote": "genres = 'drama'", "fields": ["year"], "n": 8}
    replies = [
        api.get(path, params=options) for path in ("/recommend/1", "/recommend/x", "/similar/1")
    ]
    replies.append(api.post("/recommend", json=options | {"history": [{"item_id": 1}]}))
    for reply in replies:
        entries = reply.json()["items"]
        assert all(entry["attributes"]["year"] >= 2000 for entry in entries)
        promoted = {
            slot: entry["genres"] for slot, entry in enumerate(entries) if entry["promoted"]
        }
        assert promoted == {1: ["Drama"], 5: ["Drama"]}


def test_a_bad_condition_is_named_with_its_position(api):
    reply = api.get("/similar/1", params={"promote": "year > 1 AND yaer < 2"})
    assert reply.status_code == 422
    assert (
        reply.json()["detail"] == "promote: there is no attribute 'yaer' (try year), at position 14"
    )
