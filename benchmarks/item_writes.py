"""What many item writes leave behind in a service, and what many visitors add to a model."""

import os
import random
import shutil
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import httpx
import polars as pl

from benchmarks import synthetic
from benchmarks.history import beside_fresh
from benchmarks.measure import FMREC, Row, at_most, scratch, seconds_of
from benchmarks.servers import memory, serving
from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.model.model import Model
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from trainer import train

# The size of the bundled sample.
_RATINGS = 100_000
_USERS = 600
_ITEMS = 10_000

_PUT_ITEMS = 50_000
_VISITORS = 200_000
_ALTERNATIONS = 100_000
_TRIALS = 100
_REWRITTEN_ITEMS = 1000
_NOW = 1_800_000_000
_GENRES = [f"Genre {number}" for number in range(20)]
_LISTS = {
    "a list": "/recommend/1",
    "a list of 20 genres": "/recommend/1?" + "&".join(f"genre={name}" for name in _GENRES),
    "`/similar`": "/similar/1",
    "a search": "/items?q=item+123",
}


@cache
def _ratings() -> pl.DataFrame:
    return synthetic.ratings(_RATINGS, _USERS, _ITEMS)


def _fit(ratings: pl.DataFrame, models: Path) -> Model:
    """Fewer sweeps do not change a model's shape."""
    items = synthetic.catalogue(_ITEMS)
    return train(ratings, models, None, items=items, iterations=30, validate=False).model


@contextmanager
def _project() -> Iterator[Path]:
    """A folder with a trained model."""
    with scratch() as folder:
        _fit(_ratings(), folder / "models")
        yield folder


def _store(folder: Path, changes: list[Change]) -> None:
    store = ModelStore(folder / "models")
    dataset = store.load(store.live().version).metadata.dataset
    with closing(EventLog(folder / "fmrec.db")) as event_log:
        event_log.append(dataset, [(change, None) for change in changes])


@contextmanager
def _service(project: Path, changes: list[Change]) -> Iterator[httpx.Client]:
    """A client of one worker, on a copy of the project in which those changes are stored."""
    with scratch() as folder:
        shutil.copytree(project / "models", folder / "models")
        if changes:
            _store(folder, changes)
        with (
            serving([*FMREC, "serve", "--workers", 1], folder) as server,
            httpx.Client(base_url=server.address, timeout=60) as client,
        ):
            yield client


def _fields(rng: random.Random) -> dict[str, object]:
    return {"title": f"Item {rng.randrange(10**6)}", "genres": rng.sample(_GENRES, 2)}


def _median_seconds(trial: Callable[[int], None]) -> float:
    return statistics.median(seconds_of(partial(trial, number)) for number in range(_TRIALS))


def put_items() -> Iterator[Row]:
    """Half of the trained items are changed, and the rest of those PUT are new."""
    rng = random.Random(0)
    first = _ITEMS // 2
    item_ids = [str(number) for number in range(first, first + _PUT_ITEMS)]
    changes = [Change("item", None, id_, None, _NOW, _fields(rng)) for id_ in item_ids]

    def put_and_list(client: httpx.Client, path: str, trial: int) -> None:
        client.put(f"/items/{item_ids[-1 - trial]}", json=_fields(rng)).raise_for_status()
        client.get(path).raise_for_status()

    with _project() as project, _service(project, []) as fresh, _service(project, changes) as aged:
        for name, path in _LISTS.items():
            seconds = _median_seconds(partial(put_and_list, aged, path))
            usual = _median_seconds(partial(put_and_list, fresh, path))
            case = f"With {_PUT_ITEMS:,} PUT items, a PUT and {name}"
            yield beside_fresh(case, seconds, usual)


def flat_memory() -> Iterator[Row]:
    """In process, and with no commit for each write. Every list is for a user who has posted."""
    rng = random.Random(0)
    with _project() as project:
        raters = range(_REWRITTEN_ITEMS)
        _store(project, [Change("event", f"rater-{at}", f"new-{at}", 4.0, _NOW) for at in raters])
        ours = Recommender.load(project / "models", database=project / "fmrec.db")

        def megabytes_after(alternations: int) -> float:
            for _ in range(alternations):
                change = {f"new-{rng.randrange(_REWRITTEN_ITEMS)}": _fields(rng)}
                ours.state.catalogue = ours.catalogue.with_changes(change)
                ours.recommend(f"rater-{rng.choice(raters)}")
            return memory(os.getpid()) * 1000

        warmed_up = megabytes_after(_ALTERNATIONS // 10)
        growth = megabytes_after(_ALTERNATIONS) - warmed_up
    case = f"Memory gained over {_ALTERNATIONS:,} alternating item writes and lists"
    yield at_most(case, growth, limit=5, unit=" MB")


def visitors() -> Iterator[Row]:
    """Each visitor has one rating."""
    ratings = _ratings()
    user_column = ratings.columns[0]
    visits = ratings.sample(_VISITORS, with_replacement=True, seed=0)
    visitor_ids = (_USERS + 1 + pl.int_range(_VISITORS)).cast(ratings[user_column].dtype)
    visits = visits.with_columns(visitor_ids.alias(user_column))

    def version_bytes(rows: pl.DataFrame) -> int:
        with scratch() as models:
            _fit(rows, models)
            version = models / ModelStore(models).live().version
            return sum(file.stat().st_size for file in version.iterdir())

    before = version_bytes(ratings)
    after = version_bytes(ratings.vstack(visits))
    yield at_most(
        f"Bytes of a version for each of {_VISITORS:,} one-event visitors",
        (after - before) / _VISITORS,
        limit=150,
        peer=f"{before / 1e6:.0f} MB without them, {after / 1e6:.0f} MB with",
    )


CASES = [put_items, flat_memory, visitors]
