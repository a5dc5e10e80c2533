"""What a long history costs: many stored events, and one user with very many. All are synthetic."""

import http.client
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
import sqlalchemy as sa

from benchmarks import synthetic
from benchmarks.measure import Cost, Row, at_most, command, peak_memory, scratch, shown
from benchmarks.servers import serving
from benchmarks.serving import SERVE
from fmrec.data.blocks import Block
from fmrec.data.history import POSTED
from fmrec.store import compaction, schema
from fmrec.store.models import ModelStore

# Reading the rows is what is measured, so training is cut short on both sides.
_QUICK = ["--only", "rating", "--iterations", "2", "--no-validate"]
_SOURCE_ROWS = 50_000  # in the file of a service whose other rows are stored
_FILLED_AT_ONCE = 500_000
_LONGEST_TAIL = 9_999  # rows that a running service leaves uncompacted
_BATCH = 1000
_ITEMS = 20_000
_TRIALS = 300
_START = 1_700_000_000
_FIRST_SEQ = _START * 10**6


class _Latencies(NamedTuple):
    """Median seconds. The second is for another user's list, just after the user's write."""

    write_and_list: float
    other_list: float
    page: float


def _fmrec(folder: Path, *arguments: object) -> Cost:
    return command(*arguments, *_stores(folder))


def _stores(folder: Path) -> list[object]:
    return ["--models", folder / "models", "--database", folder / "fmrec.db"]


def _train(folder: Path, rows: pl.DataFrame, *options: str) -> Cost:
    folder.mkdir(exist_ok=True)
    rows.write_csv(folder / "source.csv")
    return _fmrec(folder, "train", folder / "source.csv", *options)


def _fill(folder: Path, events: pl.DataFrame) -> None:
    """Store events as compaction would leave them, which is far quicker than posting them."""
    store = ModelStore(folder / "models")
    dataset = store.metadata(store.live().version).dataset
    engine = sa.create_engine(f"sqlite:///{folder / 'fmrec.db'}", poolclass=sa.NullPool)
    with engine.begin() as connection:
        for rows in events.with_row_index("seq", offset=1).iter_slices(_FILLED_AT_ONCE):
            compaction.store(connection, dataset, _as_block(rows))
        connection.execute(schema.datasets.update().values(head=_FIRST_SEQ + len(events)))


def _as_block(rows: pl.DataFrame) -> Block:
    columns: dict[str, Any] = {
        "seq": rows["seq"].to_numpy() + np.int64(_FIRST_SEQ),
        "timestamp": rows["timestamp"].to_numpy(),
        "rating": rows["rating"].cast(pl.Float32).to_numpy(),
        "flags": np.full(len(rows), POSTED, np.uint8),
        "details": np.zeros(len(rows), np.uint8),
    }
    values = {"details": ["null"]}
    for name in ("user_id", "item_id"):
        ids = rows[name].cast(pl.String)
        columns[name] = ids.rank("dense").to_numpy() - 1
        values[name] = ids.unique().sort().to_list()
    return Block.of(columns, values)


class _Worker:
    """A running service, and one light connection to it."""

    def __init__(self, address: str, pid: int, start_seconds: float) -> None:
        self.connection = http.client.HTTPConnection(address.removeprefix("http://"))
        self.pid = pid
        self.start_seconds = start_seconds

    def ask(self, path: str, body: object = None) -> float:
        """The seconds that a request takes. With a body, it is a POST."""
        started = time.perf_counter()
        if body is None:
            self.connection.request("GET", path)
        else:
            headers = {"content-type": "application/json"}
            self.connection.request("POST", path, msgspec.json.encode(body), headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise RuntimeError(content)
        return time.perf_counter() - started

    def post(self, events: pl.DataFrame) -> None:
        for batch in events.iter_slices(_BATCH):
            self.ask("/ratings", {"ratings": batch.to_dicts()})


@contextmanager
def _worker(folder: Path) -> Iterator[_Worker]:
    """Its start lasts until the first list, which needs the stored changes."""
    started = time.perf_counter()
    with serving([*SERVE, *_stores(folder)], folder) as server:
        worker = _Worker(server.address, server.process.pid, 0)
        with closing(worker.connection):
            worker.ask("/recommend/1")
            worker.start_seconds = time.perf_counter() - started
            yield worker


def stored(rows: int = 10_000_000) -> Iterator[Row]:
    """Retraining on a long log, beside training on the same rows in a file."""
    events = synthetic.ratings(rows, users=rows // 150, items=_ITEMS).sort("timestamp")
    about = f"{len(events) - _SOURCE_ROWS:,} stored ratings"
    with scratch() as folder:
        _train(folder, events.head(_SOURCE_ROWS), *_QUICK)
        _fill(folder, events.slice(_SOURCE_ROWS))
        from_file = _train(folder / "file", events, *_QUICK)
        del events
        from_log = _fmrec(folder, "retrain", "--fresh", "--force")
        yield at_most(
            f"{about}: a retrain's memory over that for a file (`{' '.join(_QUICK)}`)",
            from_log.gigabytes / from_file.gigabytes,
            limit=1.3,
            peer=f"log {shown(*from_log)}; file {shown(*from_file)}",
            unit="×",
        )
        unchanged = _fmrec(folder, "retrain")
        yield at_most(f"{about}: an unchanged retrain", unchanged.seconds, 5, unit=" s")
        with _worker(folder) as worker:
            yield at_most(f"{about}: a worker's start", worker.start_seconds, 3, unit=" s")


def _small_source() -> pl.DataFrame:
    return synthetic.ratings(4 * _SOURCE_ROWS, users=2000, items=_ITEMS, all_rated=True)


def _events(user_ids: list[str], items: pl.Series, rated: bool) -> pl.DataFrame:
    """One for each of `user_ids`, a second apart. No item repeats before all have come."""
    positions = np.arange(len(user_ids))
    shuffled = items.shuffle(seed=0)
    ratings = np.random.default_rng(0).integers(1, 6, len(user_ids))
    return pl.DataFrame({"user_id": user_ids}).with_columns(
        item_id=shuffled.gather(positions % len(items)),
        rating=pl.Series(ratings, dtype=pl.Float64) if rated else pl.lit(None, pl.Float64),
        timestamp=pl.Series(_START + positions),
    )


def untrained(rows: int = 1_000_000) -> Iterator[Row]:
    """What events that no model has yet cost a worker. Ids are as long as a UUID."""
    source = _small_source()
    for users in (rows // 100, rows):
        user_ids = [f"{number % users:036}" for number in range(rows)]
        events = _events(user_ids, source["item_id"].unique(), rated=False)
        about = f"{rows:,} untrained events of {users:,} users"
        with scratch() as folder:
            _train(folder, source, *_QUICK)
            with _worker(folder) as empty:
                gigabytes_before = peak_memory(empty.pid)
            _fill(folder, events.head(-_LONGEST_TAIL))
            with _worker(folder) as writer:
                writer.post(events.tail(_LONGEST_TAIL))
            with _worker(folder) as worker:
                megabytes = (peak_memory(worker.pid) - gigabytes_before) * 1000
        yield at_most(f"{about}: a worker's extra memory at its peak", megabytes, 100, unit=" MB")
        peer = f"with none, {empty.start_seconds:.2f} s"
        yield at_most(f"{about}: a worker's start", worker.start_seconds, 3, peer, " s")


def _latencies(folder: Path, item_ids: list[int], rated: bool) -> _Latencies:
    """Of the user "guest"."""
    trials = []
    with _worker(folder) as worker:
        for item_id in item_ids:
            event = {"user_id": "guest", "item_id": item_id, "rating": 4 if rated else None}
            write_and_list = worker.ask("/ratings", event) + worker.ask("/recommend/guest")
            worker.ask("/ratings", event)
            other_list = worker.ask("/recommend/1")
            trials.append((write_and_list, other_list, worker.ask("/users/guest/ratings?n=10")))
    return _Latencies(*np.median(trials, axis=0))


def heavy(rows: int = 200_000) -> Iterator[Row]:
    """One user with very many events, beside the same user on a fresh service."""
    for kind, is_timed in product(("clicks", "ratings"), (False, True)):
        rated = kind == "ratings"
        source = _small_source()
        if rated:  # A rating replaces the pair's last, so these need as many items.
            source = synthetic.ratings(3 * rows, users=6000, items=rows + _ITEMS, all_rated=True)
        items = source["item_id"].unique()
        item_ids = items.sample(_TRIALS, seed=1).to_list()
        source = source if rated else source.drop("rating")
        source = source if is_timed else source.drop("timestamp")
        with scratch() as folder:
            _train(folder / "heavy", source, "--no-validate", "--iterations", "2")
            shutil.copytree(folder / "heavy", folder / "fresh")
            fresh = _latencies(folder / "fresh", item_ids, rated)
            _fill(folder / "heavy", _events(["guest"] * rows, items, rated))
            posted = _latencies(folder / "heavy", item_ids, rated)
            _fmrec(folder / "heavy", "retrain", "--force")
            trained = _latencies(folder / "heavy", item_ids, rated)
        loss = "softmax" if is_timed else "squared"
        about = f"One user of {rows:,} {kind} ({len(items):,} items, {loss} loss)"
        yield from _beside(f"{about}, posted", posted, fresh)
        yield from _beside(f"{about}, trained", trained, fresh)


def _beside(about: str, ours: _Latencies, fresh: _Latencies) -> Iterator[Row]:
    cases = ("a write and a list", "another's list after a write", "`ratings?n=10`")
    for case, seconds, usual in zip(cases, ours, fresh, strict=True):
        yield beside_fresh(f"{about}: {case}", seconds, usual)


def beside_fresh(case: str, seconds: float, usual: float) -> Row:
    """A service that has run for long may take three times a fresh one's `usual` seconds."""
    return at_most(case, seconds / usual, 3, f"{shown(seconds)}; fresh {shown(usual)}", "×")


CASES = [stored, untrained, heavy]
