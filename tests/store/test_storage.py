"""The contract that a folder and a bucket of models both meet."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fmrec import FmrecError, Recommender
from fmrec.store import bucket as bucket_module
from fmrec.store import folder as folder_module
from fmrec.store.files import TEMPORARY
from fmrec.store.models import ModelStore
from fmrec.store.pointers import Pointer
from tests import planted
from tests.processes import fmrec
from trainer import train


@pytest.fixture(params=["folder", "bucket"])
def location(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "models")
    return request.getfixturevalue("bucket")


@pytest.fixture
def store(location):
    opened = ModelStore(location)
    opened.storage.prepare()
    return opened


def test_versions_are_published_rolled_back_and_pruned(store, location, recommender):
    with pytest.raises(FmrecError, match="run `fmrec train`"):
        store.live()
    first, second, third, fourth = (store.add(recommender.model) for _ in range(4))
    for version in (first, second, third):
        store.publish(version)
        assert Recommender.load(location, database=None).recommend(1) == recommender.recommend(1)
    assert store.rollback() == second
    assert not store.succeed(Pointer(third, second), fourth)
    store.prune(1)
    assert store.live() == Pointer(second, first, pinned=True)
    assert store.versions() == [first, second, fourth]
    assert third not in (store.cache or store).versions()
    with pytest.raises(FmrecError, match="is missing"):
        store.activate(third)


def test_racing_updates_all_count_and_one_successor_wins(store, location, recommender):
    first = store.add(recommender.model)
    store.publish(first)

    def race(number):
        own = ModelStore(location)
        for _ in range(5):
            own.retrains.note("failed", "")
        return own.succeed(Pointer(first), f"{first[:-1]}{number}x")

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(race, range(4))).count(True) == 1
    assert store.retrains.status().outcomes == {"failed": 20}


@pytest.mark.parametrize("content", [b'{"outc', b'{"outcomes": 3}', b'{"schedulers": {"a": {}}}'])
def test_a_damaged_retrain_status_starts_afresh(tmp_path, content):
    (tmp_path / "retrain.json").write_bytes(content)
    retrains = ModelStore(tmp_path).retrains
    assert retrains.status().next_retrain() is None
    retrains.note("failed", "")
    assert retrains.status().outcomes == {"failed": 1}


def test_a_write_that_breaks_off_shows_no_version_and_is_cleared_later(
    store, recommender, monkeypatch
):
    whole = store.add(recommender.model)
    store.publish(whole)
    with store.storage.staging() as staged, monkeypatch.context() as broken:
        for name in ("manifest.json", "a.npy"):
            (staged / name).write_bytes(b"1")
        # A bucket breaks off as it uploads this file, and a folder as it renames.
        (staged / "z.npy").symlink_to("nowhere")
        broken.setattr(folder_module, "rename", lambda *_: (staged / "z.npy").read_bytes())
        with pytest.raises(FileNotFoundError):
            store.storage.add(staged, "20990101-000000000-abcdef")
    assert store.versions() == [whole]
    monkeypatch.setattr(bucket_module, "ABANDONED_SECONDS", -60)
    store.prune(5)
    assert store.storage.read("20990101-000000000-abcdef/a.npy") is None
    assert store.load(whole).scale.high == 5


def test_pruning_passes_over_a_write_that_finishes_meanwhile(project):
    (project / "models" / f"{TEMPORARY}listed").symlink_to("but gone")
    store = ModelStore(project / "models")
    store.prune(1)
    assert store.versions() == [store.live().version]


def test_a_retrain_finds_its_snapshot_when_the_source_is_gone(location, tmp_path):
    train(planted.ratings(), location, None, only="rating", iterations=5, validate=False)
    retrain = fmrec("retrain", "--force", "--models", location, cwd=tmp_path)
    assert "snapshot was used" in retrain.stdout
    assert fmrec("models", "list", "--models", location, cwd=tmp_path).stdout.count("5,760") == 2


def test_a_damaged_cache_is_fetched_again_and_a_damaged_object_is_refused(bucket, recommender):
    store = ModelStore(bucket)
    version = store.add(recommender.model)
    store.load(version)
    name = f"{version}/model.items.counts.npy"
    cached = store.cache.storage.root / name
    cached.write_bytes(b"oops")
    assert store.load(version).items.counts.tolist() == recommender.model.items.counts.tolist()
    with store.storage.writing(name) as file:
        file.write(b"oops")
    cached.unlink()
    with pytest.raises(FmrecError, match=f"model {version} is damaged"):
        store.activate(version)
    assert store.pointer() is None


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("s3://no-such-bucket/x", {}, "NoSuchBucket"),
        ("s3://fmrec/x", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("s3://fmrec/x", {"AWS_PROFILE": "nobody"}, "(nobody) could not be found"),
        ("s3://", {}, "Invalid bucket name"),
        ("gs://fmrec/x", {}, "a folder, or an s3:// URL"),
    ],
)
def test_a_wrong_setting_is_named_before_any_training(bucket, tmp_path, url, settings, message):
    done = fmrec("train", "--models", url, cwd=tmp_path, env=settings, ok=False)
    (line,) = done.stderr.splitlines()
    assert message in line
