"""`similar`, `audience` and `search`."""

import csv

from tests.processes import fmrec


def rows(*arguments, cwd):
    return list(csv.DictReader(fmrec(*arguments, cwd=cwd).stdout.splitlines()))


def test_similar_gives_what_python_does(project, recommender):
    found = rows("similar", 1, "--by", "together", "--filter", "genres = 'Drama'", cwd=project)
    expected = recommender.similar(1, by="together", genre="Drama")
    assert [row["item_id"] for row in found] == [entry["item_id"] for entry in expected]
    assert [row["rank"] for row in found] == list(map(str, range(1, 11)))


def test_similar_takes_the_options_of_every_list(project, recommender):
    drama = "genres = 'Drama'"
    found = rows("similar", 1, "--promote", drama, "--fields", "genres", "--offset", 2, cwd=project)
    expected = recommender.similar(1, promote=drama, offset=2)
    assert [row["item_id"] for row in found] == [entry["item_id"] for entry in expected]
    assert list(found[0]) == ["rank", "item_id", "score", "title", "promoted", "genres"]
    assert found[0]["rank"] == "3"


def test_a_title_stays_text_and_no_match_gives_a_header(project):
    [found] = rows("search", "cmd", cwd=project)
    assert found == {"rank": "1", "item_id": "3", "title": "'=cmd|<b>x</b> (2001)"}
    assert fmrec("search", "zzz", cwd=project).stdout == "rank,item_id,title\n"


def test_an_unknown_item_has_no_audience(project):
    assert "there is no item 'zzz'" in fmrec("audience", "zzz", cwd=project, ok=False).stderr
