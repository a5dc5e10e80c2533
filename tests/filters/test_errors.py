"""A bad condition is refused, with what is wrong and where."""

import pytest

from fmrec import FmrecError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("yeer > 1", "there is no attribute 'yeer' (try year), at position 1"),
        ("year > 1 OR year = 'old'", "year must be compared with a number, at position 20"),
        ("genres = 3", "genres must be compared with text, at position 10"),
        ("genres < 'a'", "genres is text, and < needs numbers or ISO dates, at position 1"),
        ("NOT year", "year is a number, so it must be compared, at position 5"),
        ("genres = Drama", "unexpected Drama (text goes in 'single quotes'), at position 10"),
        ("year = NULL", "unexpected NULL (write IS NULL), at position 8"),
        ("genres = 'Drama", "a quote is not closed, at position 10"),
        ("(year > 1", "the condition ends too soon, at position 10"),
        (" ", "the condition ends too soon, at position 2"),
        ("year > 1; DROP TABLE items", "unexpected ';', at position 9"),
        ("year < 1e999", "year must be compared with a number, at position 8"),
        ("open('x')", "open is not one of seen(), seen('kind') and age_days(), at position 1"),
        ("seen() = true", "seen() stands alone, or after NOT, at position 1"),
        ("seen('impression')", "no history has the kind 'impression', at position 6"),
        ("NOT seen('purchse')", "no event has the kind 'purchse' (try 'purchase'), at position 5"),
        ("age_days()", "age_days() must be compared with a number, at position 1"),
        ("age_days() < 'a'", "age_days() must be compared with a number, at position 14"),
        ("(" * 4000 + "seen()" + ")" * 4000, "nested more than 20 deep, at position 21"),
        ("NOT " * 21 + "seen()", "nested more than 20 deep, at position 81"),
        (" OR ".join(["seen()"] * 101), "more than 100 terms, at position 1001"),
        ("x" * 10_001, "a condition has at most 10,000 characters"),
    ],
    ids=lambda text: text[:30],
)
@pytest.mark.parametrize("option", ["filter", "promote"])
def test_a_bad_condition(recommender, option, text, message):
    with pytest.raises(FmrecError) as caught:
        recommender.recommend(1, **{option: text})
    assert str(caught.value) == f"{option}: {message}"


def test_a_condition_may_reach_the_limits(recommender):
    text = "(" * 20 + " OR ".join(["year > 0"] * 100) + ")" * 20
    assert recommender.recommend(1, filter=text.ljust(10_000)) == recommender.recommend(1)


def test_an_unknown_field_is_refused_even_if_nothing_is_listed(recommender):
    with pytest.raises(FmrecError, match="fields: there is no attribute 'price'"):
        recommender.recommend(1, filter="year < 0", fields="price")
