"""A retrain has one outcome, says when it erased nothing, and reads no more than it must."""

from fmrec.data.changes import Change
from fmrec.store.database import Database
from fmrec.trainer.data import snapshots
from fmrec.trainer.inputs import Inputs
from tests.processes import fmrec

ERASE = ["retrain", "--force", "--fresh", "--keep", "1"]


def disk_full(*_):
    raise OSError("no space left")


def test_nothing_is_published_if_the_snapshot_cannot_be_written(site, monkeypatch):
    first = site.train()
    site.post(Change("forget", "7"))
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "save", disk_full)
        assert site.retrain().outcome == "failed"
    assert site.store.versions() == [first.version]
    assert site.retrain().outcome == "published"
    assert "7" not in snapshots.load(site.store, first.dataset).users.ids


def test_a_failure_after_the_pointer_moved_is_still_published(site, monkeypatch):
    first = site.train()
    succeed = site.store.succeed
    monkeypatch.setattr(site.store, "succeed", lambda *given: disk_full(succeed(*given)))
    monkeypatch.setattr(site.store, "prune", disk_full)
    outcome = site.retrain(force=True)
    assert site.store.live().previous == first.version
    assert (outcome.outcome, outcome.exit_code) == ("published", 1)
    assert "old versions or deleted rows may be left" in outcome.reason


def test_the_erase_recipe_erases_or_says_that_it_did_not(site):
    with (site.folder / "ratings.csv").open("a") as file:
        file.write("ada-lovelace,1,5.0,1700000000\n")
    with (site.folder / "users.csv").open("a") as file:
        file.write("ada-lovelace,Drama\n")
    site.store.activate(site.train(users="users.csv").version)
    site.post(Change("forget", "ada-lovelace"))
    assert site.retrain().exit_code == 0
    pinned = fmrec(*ERASE, cwd=".", ok=False)
    assert pinned.returncode == 1
    assert "nothing was trained or erased" in pinned.stderr

    site.store.unpin()
    for _ in range(2):
        assert site.retrain(force=True, fresh=True, keep=1).exit_code == 0
    files = [file for file in (site.folder / "models").rglob("*") if file.is_file()]
    assert not [file for file in files if b"ada-lovelace" in file.read_bytes()]


def test_an_unchanged_retrain_reads_no_events_and_a_published_one_compacts(site, monkeypatch):
    name = site.train().dataset
    site.post(Change("event", "ada", "1", 5.0), Change("forget", "7"))
    compacted = []
    monkeypatch.setattr(site.event_log, "compact", compacted.append)
    assert site.retrain().outcome == "published"
    assert compacted == [name]
    monkeypatch.setattr(Database, "pages", disk_full)
    monkeypatch.setattr(Inputs, "of", disk_full)
    assert site.retrain().outcome == "unchanged"
