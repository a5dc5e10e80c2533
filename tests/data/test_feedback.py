import numpy as np
import pytest

from fmrec.data.feedback import (
    DISLIKED,
    LIKED,
    NEUTRAL,
    Feedback,
    Scale,
    is_negative,
)
from fmrec.data.history import NO_HISTORY


@pytest.mark.parametrize(
    "kind",
    "dislike not_interested remove_from_cart removeFromCart return Refunded skip hide "
    "thumbs-down unlike cancelled 退货".split(),
)
def test_a_negative_kind_is_known_by_its_words(kind):
    assert is_negative(kind)


@pytest.mark.parametrize("kind", "view add_to_cart purchase like notification unlock ski".split())
def test_other_kinds_are_not_negative(kind):
    assert not is_negative(kind)


@pytest.mark.parametrize(
    ("rating", "kind", "quantity", "value", "taste"),
    [
        (None, "", None, None, LIKED),
        (None, "purchase", 0, 0, LIKED),
        (None, "view", 0, 0, NEUTRAL),
        (None, "unheard of", 2, 5, NEUTRAL),
        (None, "refund", 1, 5, DISLIKED),
        (5, "not_interested", None, None, DISLIKED),
        (None, "view", -1, None, DISLIKED),
        (None, "", None, -5, DISLIKED),
        (1, "view", None, None, DISLIKED),
    ],
)
def test_what_an_event_counts_for(rating, kind, quantity, value, taste):
    feedback = Feedback(Scale(1, 5), ("", "refund", "view"))
    history = NO_HISTORY._replace(
        ratings=np.array([rating], float),
        kinds=feedback.numbers([kind]),
        quantities=np.array([quantity], float),
        values=np.array([value], float),
    )
    assert feedback.tastes(history).tolist() == [taste]


@pytest.mark.parametrize(
    ("scale", "ratings"),
    [((1, 5), (2, 3, 4)), ((0.5, 5), (2, 3.5, 4)), ((1, 10), (4, 7, 8)), ((-1, 1), (-1, 0, 1))],
)
def test_liking_follows_the_scale(scale, ratings):
    history = NO_HISTORY._replace(ratings=np.array([*ratings, np.nan]))
    assert Feedback(Scale(*scale)).tastes(history).tolist() == [DISLIKED, NEUTRAL, LIKED, LIKED]


def test_a_kind_that_training_has_not_seen_is_a_cart_by_its_name_whatever_its_weight():
    feedback = Feedback(None, weights={"add_to_bag": 0.2, "wishlist": 0.75})
    kinds = feedback.numbers(["add_to_bag", "wishlist", "cart", "remove_from_cart"])
    history = NO_HISTORY._replace(ratings=np.full(4, np.nan), kinds=kinds)
    assert feedback.carted(history).tolist() == [True, False, True, False]
    assert feedback.strengths(history) == pytest.approx([0.2, 0.75, 0.75, -0.5])
