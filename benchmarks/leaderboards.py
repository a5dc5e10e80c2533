"""The splits of published leaderboards, and SASRec run on one of them."""

import gzip
import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import lists, splits
from benchmarks.measure import Row, scratch

_START = 1_400_000_000
_START_DAYS = 1000


def _events(lines: Iterable[str]) -> pd.DataFrame:
    """Each line is a user, and then their items."""
    pairs = [(user, item) for user, *items in map(str.split, lines) for item in items]
    return pd.DataFrame(pairs, columns=["user_id", "item_id"]).astype(int)


def beauty_split() -> splits.Split:
    """A user's steps are on consecutive days from a random start. Their last is held out."""
    rows = _events((splits.DATA / "amazon-beauty/sequences.txt").read_text().splitlines())
    starts = np.random.default_rng(0).integers(_START_DAYS, size=rows["user_id"].max() + 1)
    days = starts[rows["user_id"]] + rows.groupby("user_id").cumcount()
    return splits.last(rows.assign(timestamp=_START + splits.DAY * days), 1)


def gowalla_split() -> splits.Split:
    def read(name: str) -> pd.DataFrame:
        with gzip.open(splits.DATA / "gowalla" / name, "rt") as lines:
            return _events(lines)

    return read("train.txt.gz"), read("test.txt.gz")


def sasrec() -> Iterator[Row]:
    """On Beauty. `FMREC_RECTOOLS_PYTHON` names a Python that has `rectools[torch]`."""
    case = "Amazon Beauty beside SASRec, NDCG@10"
    python = os.environ.get("FMREC_RECTOOLS_PYTHON")
    if not python:
        yield Row(case, "not run: set FMREC_RECTOOLS_PYTHON")
        return
    rows, test = beauty_split()
    relevant = splits.relevant(test)
    start = time.process_time()
    _, model = lists.trained(rows)
    our_seconds = time.process_time() - start
    ours = lists.Test(relevant).ndcg(model)
    with scratch() as folder:
        rows.to_csv(folder / "events.csv", index=False)
        command = [python, "-P", Path(__file__).with_name("sasrec.py"), "events.csv", "lists.csv"]
        done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
        their_seconds = float(done.stdout.split()[-1])
        listed = pd.read_csv(folder / "lists.csv").sort_values("rank").groupby("user_id")
        theirs = lists.ndcg(listed["item_id"].agg(list).to_dict(), relevant)
    yield Row(
        case,
        f"{ours:.4f} in {our_seconds:.0f} processor seconds",
        f"{theirs:.4f} in {their_seconds:.0f}",
        "Ahead on both",
        ours > theirs and our_seconds < their_seconds,
    )


CASES = [sasrec]
