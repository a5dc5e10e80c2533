from fmrec.data.ids import Ids


def test_ids_are_found_without_a_dictionary_even_if_their_hashes_collide(monkeypatch):
    monkeypatch.setattr("fmrec.data.ids._MOST_IN_A_DICTIONARY", 0)
    ids = Ids.of(["plumless", "7", "buckeroo", "東京", "?"])
    assert len(set((ids.keys >> 31).tolist())) == 4
    asked = ["buckeroo", "plumless", "東京", "07", "", None, "\ud800"]
    assert ids.numbers(asked).tolist() == [2, 0, 3, -1, -1, -1, -1]


def test_ids_are_opaque_text():
    ids = Ids.of(["7", "007", "東京/é"])
    assert ids.numbers(["007", "7", "07", "東京/é"]).tolist() == [1, 0, -1, 2]
    assert [ids[at] for at in range(len(ids))] == ids.tolist() == ["7", "007", "東京/é"]
