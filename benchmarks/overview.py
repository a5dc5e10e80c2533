"""The quality of lists against training time, on every public data set, beside the peers.

Our clock starts at the data frame. The default's stops at a saved model. `--quick` has no
attributes, and its clock stops at a servable model, in the best of three runs.

Each case keeps its figures in the temporary folder, so one can be run again by itself. The case
`table` prints those that are there, and draws them.
"""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import msgspec

from benchmarks import charts, leaderboards, lists, shops, splits
from benchmarks.charts import Standing
from benchmarks.lists import Contest, Result, Score, Test
from benchmarks.measure import Row, seconds_of
from trainer import train

_KEPT = Path(tempfile.gettempdir()) / "fmrec-overview"
_QUICK_REPEATS = 3
# In the order of the table, each with its published figures.
_DATA = {
    "Online Retail": {},
    "Retail Rocket": {},
    "Groceries": {},
    "Amazon Beauty": {"BSARec": 0.0611, "HSTU": 0.0543},
    "Gowalla": {"BSPM": 0.1597, "UltraGCN": 0.1580, "LightGCN": 0.1547, "EASE": 0.1467},
    "ML-1M, next item": {"HSTU-large": 0.189, "SASRec": 0.1857},
    "ML-1M": {},
    "ML-100K": {},
    "ML-latest-small": {},
}
_QUICK_HAS_TARGET = {"Online Retail", "Amazon Beauty", "Gowalla", "ML-1M"}


@cache
def _load_kernels() -> None:
    """So that no clock covers it."""
    train("sample", None, iterations=10)


def _rows(
    data: str, contest: Contest, seconds: float, results: list[Result], targets: list[float]
) -> Iterator[Row]:
    """Add `--quick` to the default's `results`, one for each test, and keep the figures."""
    _, quick_model = lists.trained(contest.rows, quick=True)
    quick_seconds = seconds_of(partial(train, contest.rows, None, quick=True), _QUICK_REPEATS)
    names = [data, f"{data}, new items"]
    standings = []
    for name, test, result, target in zip(names, contest.tests, results, targets, strict=False):
        quick = Score(test.ndcg(quick_model), quick_seconds)
        scores = {"fmrec": Score(result.ours, seconds), "fmrec --quick": quick} | result.peers
        standings.append(Standing(name, test.n, scores, _DATA[data]))
        yield result.row(f"{name}, NDCG@{test.n}, trained in {seconds:.0f} s", target)
        yield _beside_ials(name, quick, result.peers["iALS"])
    _KEPT.mkdir(exist_ok=True)
    (_KEPT / f"{data}.json").write_bytes(msgspec.json.encode(standings))


def _beside_ials(name: str, quick: Score, ials: Score) -> Row:
    cells = [f"{name}, `--quick`", _cell(quick), f"iALS {_cell(ials)}"]
    if name not in _QUICK_HAS_TARGET:
        return Row(*cells)
    met = quick.ndcg >= ials.ndcg and quick.seconds <= ials.seconds / 2
    return Row(*cells, "As good, in half the time", met)


def _cell(score: Score) -> str:
    seconds = f"{score.seconds:.0f}" if score.seconds >= 10 else f"{score.seconds:.2g}"
    return f"{score.ndcg:.4f} in {seconds} s"


def _shop(data: str, targets: list[float] | None = None) -> Iterator[Row]:
    _load_kernels()
    at = shops.trial(data, 0)
    results = at.contest.results(at.model)
    return _rows(data, at.contest, at.seconds, results, targets or shops.targets(*results))


def _held_out(
    data: str, split: splits.Split, target: float, n: int = 10, **attributes: Path
) -> Iterator[Row]:
    _load_kernels()
    rows, held = split
    contest = Contest(rows, [Test(splits.relevant(held), n)])
    seconds, model = lists.trained(rows, **attributes)
    return _rows(data, contest, seconds, contest.results(model), [target])


def _last_five(data: str, target: float) -> Iterator[Row]:
    """Each user's last five ratings, of which the liked ones count."""
    edition = data.lower()
    split = splits.last(splits.ratings(edition), 5)
    return _held_out(data, split, target, **splits.attributes(edition))


def online_retail() -> Iterator[Row]:
    return _shop("Online Retail", targets=[0.32, 0.115])


def retail_rocket() -> Iterator[Row]:
    return _shop("Retail Rocket")


def groceries() -> Iterator[Row]:
    return _shop("Groceries")


def beauty() -> Iterator[Row]:
    return _held_out("Amazon Beauty", leaderboards.beauty_split(), target=0.066)


def gowalla() -> Iterator[Row]:
    return _held_out("Gowalla", leaderboards.gowalla_split(), target=0.158, n=20)


def next_item() -> Iterator[Row]:
    """Each user's last event, with no ratings or attributes."""
    split = splits.last(splits.ratings("ml-1m").drop(columns="rating"), 1)
    return _held_out("ML-1M, next item", split, target=0.186)


def ml_1m() -> Iterator[Row]:
    return _last_five("ML-1M", target=0.165)


def ml_100k() -> Iterator[Row]:
    return _last_five("ML-100K", target=0.165)


def latest_small() -> Iterator[Row]:
    return _last_five("ML-latest-small", target=0.10)


def _line(standing: Standing) -> str:
    """The best figure is bold. Popularity and counting need no training."""
    best = max([score.ndcg for score in standing.scores.values()] + [*standing.published.values()])

    def marked(text: str, ndcg: float) -> str:
        return f"**{text}**" if ndcg == best else text

    cells = [standing.data if standing.n == 10 else f"{standing.data}, at {standing.n}"]
    for method in charts.METHODS:
        if score := standing.scores.get(method):
            text = f"{score.ndcg:.4f}" if method in ("popular", "counting") else _cell(score)
            cells.append(marked(text, score.ndcg))
        else:
            cells.append("")
    published = [marked(f"{name} {ndcg:.4g}", ndcg) for name, ndcg in standing.published.items()]
    return f"| {' | '.join(cells)} | {', '.join(published)} |"


def table() -> Iterator[str]:
    """As docs/benchmarks.md has it. The chart has each data set's first test."""
    files = [file for data in _DATA if (file := _KEPT / f"{data}.json").exists()]
    by_data = [msgspec.json.decode(file.read_bytes(), type=list[Standing]) for file in files]
    yield "\n| Data | fmrec | `--quick` | Popular | Counting | iALS | EASE | Published |"
    yield "|---|---|---|---|---|---|---|---|"
    for standings in by_data:
        yield from map(_line, standings)
    charts.draw_overview([standings[0] for standings in by_data])


CASES = [
    online_retail,
    retail_rocket,
    groceries,
    beauty,
    gowalla,
    next_item,
    ml_1m,
    ml_100k,
    latest_small,
    table,
]
