from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmrec import FmrecError
from fmrec.fm.formula import FM
from fmrec.model.scorers import rating
from tests import plain_signals, planted
from trainer import train

EVERYTHING = planted.ITEMS + planted.UNRATED
ASKERS = [
    {"user_id": 1},
    {"user_id": "stranger"},
    {"history": [{"item_id": 4, "rating": 5}]},
    {"attributes": {"club": "Drama"}},
]


def ids(found):
    return [entry["item_id"] for entry in found]


def genres(found):
    return [entry["genres"][0] for entry in found]


@pytest.fixture(scope="module")
def ordered():
    """With no validation, ordered events get the softmax."""
    return train(
        planted.ratings(),
        None,
        items=planted.items(),
        users=planted.users(),
        only="ranking",
        validate=False,
    )


@pytest.fixture(scope="module")
def rating_only():
    return train(
        planted.ratings(),
        None,
        items=planted.items(),
        only="rating",
        factors=6,
        iterations=40,
        validate=False,
    )


@pytest.fixture(params=["recommender", "ordered", "rating_only"])
def any_model(request):
    return request.getfixturevalue(request.param)


def test_each_user_gets_their_own_genre_and_nothing_seen(any_model):
    for user in range(4):
        found = any_model.recommend(user, 4)
        assert found.source == "personal"
        assert genres(found) == [planted.GENRES[user]] * 4
        seen = set(planted.ratings().filter(user_id=str(user))["item_id"])
        assert (
            set(ids(any_model.recommend(user, 1000))) == {str(i) for i in range(EVERYTHING)} - seen
        )
        assert len(any_model.recommend(user, 1000, include_seen=True)) == EVERYTHING


def test_the_ranking_score_is_the_fm_formula_less_the_querys_own_terms(ordered):
    ranking = ordered.model.ranking
    history = ordered.query(2).history
    columns, x = ordered.query(2).features
    events = ranking.event_vectors(
        ranking.history[history.items], ordered.model.feedback.tastes(history), history.times
    )
    V = np.vstack([ranking.fm.V, ranking.constant, events, ranking.user_features[columns]])
    fm = FM(0.0, np.pad(ranking.fm.w, (0, len(V) - EVERYTHING)), V)
    query = np.concatenate([np.zeros(EVERYTHING), np.ones(1 + len(events)), x])
    strengths = ordered.model.feedback.strengths(history)
    signals = plain_signals.of_neighbours(ranking.signals, history, strengths)
    weights = ranking.signals.blend.weights
    for entry in ordered.recommend(2):
        item = ordered.catalogue.number(entry["item_id"])
        with_item, without = planted.naive_score(fm, [query + (np.arange(len(V)) == item), query])
        correction = sum(weights.get(name, 0) * values[item] for name, values in signals.items())
        assert entry["score"] == pytest.approx(with_item - without + correction, abs=1e-3)


@pytest.mark.parametrize("user", [1, "stranger", planted.USERS + 1])
def test_explanations_add_up_to_the_listed_score(any_model, user):
    for entry in any_model.recommend(user, 3):
        why = any_model.explain(user, entry["item_id"])
        assert why["base"] + sum(term["value"] for term in why["contributions"]) == pytest.approx(
            why["score"]
        )
        assert why["score"] == pytest.approx(entry["score"], abs=1e-4)


def test_reasons_name_the_rated_items(recommender):
    (entry,) = recommender.recommend(history=[{"item_id": 0, "rating": 5}], n=1, explain=True)
    assert entry["because"][0] | {"value": 0} == {
        "feature": "rated Matrix, The (1999)",
        "item_id": "0",
        "title": "Matrix, The (1999)",
        "rating": 5,
        "value": 0,
    }


def test_five_stars_bring_a_genre_and_one_star_does_not(any_model):
    loved, hated = (
        any_model.recommend(history=[{"item_id": i, "rating": stars} for i in (0, 4, 8)], n=5)
        for stars in (5, 1)
    )
    assert set(genres(loved)) == {"Horror"}
    assert genres(hated).count("Horror") <= (0 if any_model.model.ranking else 2)


def test_attributes_alone_give_a_first_list(recommender, ordered):
    for model in (recommender, ordered):
        posted, listed = (
            model.recommend(attributes={"CLUB": "drama"}, n=5),
            model.recommend(planted.USERS + 2, 5),
        )
        assert posted == listed
        assert (posted.source, listed.source, set(genres(posted))) == (
            "attributes",
            "attributes",
            {"Drama"},
        )
        assert model.recommend(attributes={"club": "Chess"}).source == "popular"


def test_an_unrated_item_is_placed_by_its_attributes(recommender):
    own, other = (recommender.predict(0, planted.ITEMS + genre) for genre in (0, 1))
    assert own > 3.7 > 2.7 > other


@given(
    asker=st.sampled_from(ASKERS),
    genre=st.lists(st.sampled_from([*planted.GENRES, "horror", "Opera"]), max_size=2),
    exclude=st.lists(st.integers(0, 140), max_size=60),
    candidates=st.none() | st.lists(st.integers(0, 140), max_size=30),
    sort=st.sampled_from(["score", "rating"]),
    diversity=st.sampled_from([0, 0.5, 1]),
    size=st.integers(7, 60),
)
def test_filters_hold_and_pages_neither_repeat_nor_skip(
    recommender, asker, genre, exclude, candidates, sort, diversity, size
):
    options = asker | {
        "genre": genre,
        "exclude": exclude,
        "candidates": candidates,
        "sort": sort,
        "diversity": diversity,
    }
    whole = ids(recommender.recommend(n=1000, **options))
    allowed = [
        item
        for item in ids(recommender.recommend(n=1000, **asker))
        if int(item) not in exclude
        and (candidates is None or int(item) in candidates)
        and (not genre or planted.GENRES[int(item) % 4] in [name.title() for name in genre])
    ]
    assert sorted(whole) == sorted(allowed)
    assert [
        item
        for at in range(0, 140, size)
        for item in ids(recommender.recommend(n=size, offset=at, **options))
    ] == whole


def test_diversity_mixes_genres(recommender):
    assert (
        len(set(genres(recommender.recommend(1, 6))))
        == 1
        < len(set(genres(recommender.recommend(1, 6, diversity=0.8))))
    )


def test_sorting_by_rating_puts_thinly_rated_items_last():
    rows = pl.concat(
        [
            planted.ratings(),
            pl.DataFrame(
                {"user_id": ["1", "5"], "item_id": "gem", "rating": 5.0, "timestamp": 0},
                planted.ratings().schema,
            ),
        ]
    )
    found = train(rows, None, factors=6, iterations=30, validate=False).recommend(
        9, 1000, sort="rating"
    )
    ratings = [entry["rating"] for entry in found]
    assert ratings[:20] == sorted(ratings[:20], reverse=True)
    assert ids(found).index("gem") > 50
    assert ratings[ids(found).index("gem")] > ratings[30]


@given(
    genre=st.lists(st.sampled_from(planted.GENRES), max_size=2),
    exclude=st.lists(st.integers(0, 140), max_size=20),
    n=st.integers(1, 100),
    diversity=st.sampled_from([0, 0.5]),
)
def test_skipping_thinly_rated_items_changes_no_list(recommender, **options):
    found = []
    for share in (0, 1):
        with patch.object(rating, "_SMALL_SHARE", share):
            found.append(recommender.recommend(3, sort="rating", **options))
    assert found[0] == found[1]


def test_many_lists_at_once_equal_one_at_a_time(any_model):
    users = [0, "stranger", 7, planted.USERS + 1]
    for user, (numbers, scores) in zip(users, any_model.recommend_many(users, 5), strict=True):
        single = any_model.recommend(user, 5)
        assert [any_model.catalogue.describe(number)[0] for number in numbers] == ids(single)
        assert scores == pytest.approx([entry["score"] for entry in single], abs=1e-4)


def test_similar_items_share_a_genre_and_obey_filters(any_model):
    assert genres(any_model.similar(1, 5)) == ["Comedy"] * 5
    assert "1" not in ids(any_model.similar(1, 1000))
    assert set(genres(any_model.similar(1, genre="Drama", exclude=[2]))) == {"Drama"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("The Matrix", ["0", "2"]),
        ("matrix, the", ["0", "2"]),
        ("MATR rel", ["2"]),
        ("les miserables", ["1"]),
        ("atrix", []),
        (".*", []),
    ],
)
def test_search(recommender, query, expected):
    assert ids(recommender.search(query)) == expected


def test_unknown_ids_are_flagged_and_integers_mean_their_text(recommender):
    found = recommender.predict_pairs(["7", "007", "7"], ["3", "3", "03"], std=True)
    assert (found.known_users.tolist(), found.known_items.tolist()) == (
        [True, False, True],
        [True, True, False],
    )
    assert (
        pytest.approx(found.values[0])
        == recommender.predict(7, 3)
        == recommender.predict(np.int64(7), 3.0)
    )
    assert found.deviations[1] > found.deviations[0]
    assert recommender.recommend(history=["x", 1], candidates=[2, "y"]).unknown_items == ["x", "y"]


def test_frames_and_paths_predict_alike(recommender, tmp_path):
    pairs = {"userId": [3, 1, 999], "movieId": ["5", "2", "2"]}
    pl.DataFrame(pairs).write_csv(tmp_path / "pairs.csv")
    expected = [recommender.predict(*pair) for pair in zip(*pairs.values(), strict=True)]
    for table in (pl.DataFrame(pairs), pd.DataFrame(pairs), tmp_path / "pairs.csv"):
        assert recommender.predict(table) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must"),
        ({"sort": "best"}, "sort must"),
        ({"history": [{"item_id": 1, "rating": 9}]}, "rating 9 is off the scale, 1 to 5"),
        ({"history": "31"}, "history: it should be a list"),
        ({"history": {"item_id": 1}}, "history: it should be a list"),
        ({"history": [{"rating": 4}]}, "history: each entry needs an item_id"),
        ({"history": [{"item_id": 1, "rating": "4"}]}, "history: a rating should be a number"),
    ],
)
def test_mistakes_are_named(recommender, options, message):
    with pytest.raises(FmrecError, match=message):
        recommender.recommend(1, **options)


def test_pairs_of_unequal_lengths_are_refused(recommender):
    with pytest.raises(FmrecError, match="as many item ids"):
        recommender.predict_pairs(["1", "2"], ["1"])


def test_one_item_in_place_of_a_list_of_them_is_refused(recommender):
    with pytest.raises(FmrecError, match=r"items\.0: it should be a dict"):
        recommender.put_items({"item_id": "1", "title": "One"})
