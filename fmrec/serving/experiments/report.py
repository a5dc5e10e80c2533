"""An experiment's report: each arm's counts and lift, now and over time."""

import math
import time
from datetime import UTC, datetime
from typing import Literal, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from fmrec.data.experiments import SECOND, Arm, Experiment, now
from fmrec.serving.experiments import statistics
from fmrec.serving.experiments.outcomes import Outcomes
from fmrec.serving.experiments.statistics import Lift
from fmrec.store.event_log import EventLog

_SETTLING = SECOND  # after a stop, for every worker to store its last users
_MOST_LOOKS = 60
_STEP_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)


class ArmLook(TypedDict):
    """`converted` is a number of users, and `value` their total. The control has no `lift`."""

    users: int
    converted: int
    value: float
    lift: Lift | None


class ArmReport(ArmLook):
    """`share` is the planned one. The rates are null while the arm has no users."""

    definition: Arm
    share: float
    conversion_rate: float | None
    value_per_user: float | None


class Look(TypedDict):
    """The arms as they stood at one time."""

    time: str
    arms: dict[str, ArmLook]


class Report(TypedDict):
    """Lifts are over the `control`, and count no user's value as more than `value_cap`.

    `winner` is null until there is one, and while the split is uneven. `history` is oldest first.
    """

    name: str
    state: Literal["running", "stopped"]
    started_at: str
    stopped_at: str | None
    goal: str | None
    control: str
    winner: str | None
    uneven_split: bool
    value_cap: float | None
    arms: dict[str, ArmReport]
    history: NotRequired[list[Look]]


def read(
    event_log: EventLog, dataset: str, experiment: Experiment, with_history: bool = True
) -> Report:
    """A running one's is counted now. A stopped one's is counted once, and kept."""
    if experiment.stopped is None:
        return _counted(event_log, dataset, experiment, with_history)
    store = event_log.experiments(dataset)
    if store.final_report(experiment.name) is None:
        wait = np.clip(experiment.stopped + _SETTLING - now(), 0, _SETTLING)
        time.sleep(wait / SECOND)
        store.keep_report(experiment.name, _counted(event_log, dataset, experiment))
    kept = cast(Report, store.final_report(experiment.name))
    if not with_history:
        del kept["history"]
    return kept


def _counted(
    event_log: EventLog, dataset: str, experiment: Experiment, with_history: bool = True
) -> Report:
    enrolled, head = event_log.experiments(dataset).enrolments(experiment.name)
    outcomes = Outcomes.of(experiment, enrolled, event_log.pages(dataset, experiment.started), head)
    end = experiment.stopped or max(head, now())
    report = _as_it_stands(experiment, outcomes, end)
    if with_history:
        moments = _moments(experiment.started, end)
        report["history"] = [_look(list(experiment.arms), outcomes, each) for each in moments]
    return report


def _as_it_stands(experiment: Experiment, outcomes: Outcomes, end: int) -> Report:
    names = list(experiment.arms)
    latest = _look(names, outcomes, end)["arms"]
    is_uneven = statistics.is_uneven([arm["users"] for arm in latest.values()], experiment.shares)
    winner = statistics.winner([arm["lift"] for arm in latest.values() if arm["lift"]])
    return {
        "name": experiment.name,
        "state": "running" if experiment.stopped is None else "stopped",
        "started_at": _as_text(experiment.started),
        "stopped_at": None if experiment.stopped is None else _as_text(experiment.stopped),
        "goal": experiment.goal,
        "control": names[0],
        "winner": None if winner is None or is_uneven else names[winner],
        "uneven_split": is_uneven,
        "value_cap": statistics.value_cap(outcomes.at(end).values),
        "arms": {
            name: _arm_report(latest[name], experiment.arms[name], share)
            for name, share in zip(names, experiment.shares, strict=True)
        },
    }


def _moments(start: int, end: int) -> list[int]:
    """Round times from `start` on, and then `end`."""
    steps = [seconds * SECOND for seconds in _STEP_SECONDS]
    step = next((step for step in steps if end - start <= step * _MOST_LOOKS), steps[-1])
    first = (start // step + 1) * step
    return [*range(first, end // SECOND * SECOND, step), end]


def _look(names: list[str], outcomes: Outcomes, moment: int) -> Look:
    totals = outcomes.at(moment)
    lifts = [None, *statistics.lifts(totals)]
    arms: dict[str, ArmLook] = {}
    for number, name in enumerate(names):
        own = totals.arms == number
        arms[name] = {
            "users": int(totals.users[number]),
            "converted": int(totals.converted[own].sum()),
            "value": math.fsum(totals.values[own].tolist()),
            "lift": lifts[number],
        }
    return {"time": _as_text(moment), "arms": arms}


def _arm_report(look: ArmLook, definition: Arm, share: float) -> ArmReport:
    users = look["users"]
    return {
        **look,
        "definition": definition,
        "share": share,
        "conversion_rate": look["converted"] / users if users else None,
        "value_per_user": look["value"] / users if users else None,
    }


def _as_text(moment: int) -> str:
    return datetime.fromtimestamp(moment // SECOND, UTC).isoformat()
