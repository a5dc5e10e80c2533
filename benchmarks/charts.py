"""The charts of docs/benchmarks.md. Their white ground keeps them legible on a dark page."""

import math
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.lists import Score

# Each has a shape of its own as well as a colour.
METHODS = {
    "fmrec": {"marker": "o", "color": "#0b57d0", "markersize": 9},
    "fmrec --quick": {"marker": "o", "color": "#0b57d0", "markerfacecolor": "white"},
    "popular": {"marker": "v", "color": "#767676"},
    "counting": {"marker": "^", "color": "#222222"},
    "iALS": {"marker": "s", "color": "#d55e00"},
    "EASE": {"marker": "D", "color": "#008060"},
}

_DOCS = Path(__file__).parents[1] / "docs"
_PUBLISHED = {"color": "#555555", "linestyle": "--", "linewidth": 0.8}
_COLUMNS = 3
_LEAST_SECONDS = 0.01  # Quicker fits are drawn here.


class Standing(NamedTuple):
    """Each method's NDCG@n on one test, and the figures that others have published for it."""

    data: str
    n: int
    scores: dict[str, Score]
    published: dict[str, float]


def save(figure: Figure, name: str) -> None:
    """Text stays text. With no date or random id in it, a file changes only with its figures."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fmrec"}):
        figure.savefig(_DOCS / name, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def draw_overview(standings: list[Standing]) -> None:
    """A panel for each, with NDCG against training time."""
    rows = math.ceil(len(standings) / _COLUMNS)
    figure = Figure((9, 0.7 + 2.2 * rows), layout="constrained")
    first = None
    for number, standing in enumerate(standings, 1):
        axes = figure.add_subplot(rows, _COLUMNS, number, sharex=first)
        first = first or axes
        _draw_panel(axes, standing)
    keys = [Line2D([], [], linestyle="", label=name, **style) for name, style in METHODS.items()]
    keys.append(Line2D([], [], label="published", **_PUBLISHED))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.supxlabel("Training time in seconds, on two cores", fontsize="medium")
    save(figure, "overview.svg")


def _draw_panel(axes: Axes, standing: Standing) -> None:
    for method, score in standing.scores.items():
        axes.plot(max(score.seconds, _LEAST_SECONDS), score.ndcg, clip_on=False, **METHODS[method])
    highest = max(score.ndcg for score in standing.scores.values())
    if standing.published:
        # Only the best, since the others' labels would overlap it.
        name, ndcg = max(standing.published.items(), key=lambda figure: figure[1])
        axes.axhline(ndcg, **_PUBLISHED)
        axes.annotate(name, (0, ndcg), (4, 3), axes.get_yaxis_transform(), "offset points")
        highest = max(highest, ndcg)
    axes.set_title(standing.data, fontsize="medium", fontweight="bold")
    axes.set_ylabel(f"NDCG@{standing.n}")
    axes.set_ylim(0, 1.18 * highest)
    axes.set_xscale("log")
    axes.set_xticks(
        [_LEAST_SECONDS, 0.1, 1, 10, 100], [f"≤{_LEAST_SECONDS}", "0.1", "1", "10", "100"]
    )
    axes.minorticks_off()
    axes.locator_params("y", nbins=4)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
