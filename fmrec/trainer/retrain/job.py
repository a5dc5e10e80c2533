"""One retrain: read the live model's source again, add stored ratings, train, check, publish."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fmrec.errors import FmrecError
from fmrec.model.metadata import Metadata, Source
from fmrec.progress import log
from fmrec.reading import addresses
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.store.pointers import Pointer
from fmrec.trainer import pipeline
from fmrec.trainer.data import cuts, dataset_choice, snapshots
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.inputs import Inputs, describe_source
from fmrec.trainer.options import Options
from fmrec.trainer.retrain import promotion, rereading
from fmrec.trainer.retrain.rereading import Rereading, Unreadable
from fmrec.trainer.retrain.warm import Warm

EXIT_CODES = {"published": 0, "unchanged": 0, "pinned": 0, "failed": 1, "refused": 3, "busy": 4}


class Outcome(NamedTuple):
    """A key of `EXIT_CODES`, and why, for people.

    A forced retrain is how users are erased, so it must not exit with 0 if it `left_undone` any.
    """

    outcome: str
    reason: str
    left_undone: bool = False

    @property
    def exit_code(self) -> int:
        return 1 if self.left_undone else EXIT_CODES[self.outcome]


def run(
    store: ModelStore,
    event_log: EventLog,
    data: str | None,
    given: Mapping[str, Any],
    keep: int,
    force: bool,
    fresh: bool = False,
) -> Outcome:
    """Retrain, prune all but `keep` versions, compact the log, and note the outcome.

    `data` and `given` override the source and the options that the live model was trained with.
    `force` overrides the checks. Unless `fresh`, training starts from the live model if little has
    changed.
    """
    store.live()  # With no model yet, this is the user's mistake and not a failed retrain.
    outcome = Outcome("failed", "it stopped unexpectedly; see its log")
    try:
        live = store.metadata(store.live().version)
        dataset_choice.check_database(store, event_log, given.get("dataset"))
        with event_log.exclusive(live.dataset) as alone:
            if alone:
                outcome = _attempt(store, event_log, data, given, force, fresh)
                outcome = _tidied(outcome, store, event_log, keep, force)
            else:
                outcome = Outcome("busy", "another retrain is running")
    except (FmrecError, OSError, MemoryError) as error:
        outcome = Outcome("failed", str(error) or "out of memory")
    finally:
        if outcome.outcome != "busy":
            with suppress(OSError):  # A full disk is the likely cause of both failures.
                store.retrains.note(outcome.outcome, outcome.reason)
    return outcome


def _attempt(
    store: ModelStore,
    event_log: EventLog,
    data: str | None,
    given: Mapping[str, Any],
    force: bool,
    fresh: bool,
) -> Outcome:
    pointer = store.live()
    if pointer.pinned:
        undone = ", so nothing was trained or erased" if force else ""
        reason = f"{pointer.version} is pinned{undone}; `fmrec models unpin` lets retrains go on"
        return Outcome("pinned", reason, left_undone=force)
    before = store.metadata(pointer.version)
    try:
        found = _read(store, event_log, before, data, given, force)
    except Unreadable as error:
        reason = (
            f"the source seems cut or half written: {error}. "
            "Put it right, or run `fmrec retrain --force` to train on its snapshot"
        )
        return Outcome("refused", reason)

    can_improve = before.provisional or (fresh and before.warm is not None)
    if not force and not can_improve and _is_unchanged(found, before, event_log):
        return Outcome("unchanged", f"the data and the options are as they were{found.remark}")

    last = snapshots.find(store, found.name)
    signs = [] if force else _signs_of_a_cut(found, last, before)
    if signs:
        return Outcome("refused", cuts.refusal(signs))
    store.storage.prepare()
    inputs = Inputs.of(found.data, found.options, found.source, found.name, event_log, last)
    remark = found.remark
    del found, last  # Each is as large as the source.

    outcome = _train(store, event_log, inputs, pointer, force, fresh)
    return outcome._replace(reason=outcome.reason + remark)


class _Found(NamedTuple):
    """A source that was read for data set `name`. `remark` says what came from the snapshot."""

    data: Dataset
    options: Options
    source: Source
    name: str
    remark: str


def _read(
    store: ModelStore,
    event_log: EventLog,
    live: Metadata,
    data: str | None,
    given: Mapping[str, Any],
    force: bool,
) -> _Found:
    data = data or rereading.successor(live.source)
    starts_afresh = data is not None and _is_unrelated(data, live)
    inherited = {} if starts_afresh else live.source.options
    overrides = {name: value for name, value in given.items() if value is not None}
    options = Options.of(inherited | overrides)

    source = describe_source(data, options)
    if data is None:
        source = replace(source, data=live.source.data)
    reading = Rereading(store, live, source, options, force)
    found = reading.read(data)
    remark = "".join(f"; {each}" for each in reading.remarks)

    named = options.dataset or (None if starts_afresh else live.dataset)
    name = dataset_choice.choose(store, event_log, source, found, named)
    return _Found(found, options, source, name, remark)


def _is_unchanged(found: _Found, live: Metadata, event_log: EventLog) -> bool:
    """Of the log, only its head is read."""
    return (
        found.name == live.dataset
        and found.source == live.source
        and event_log.head(found.name) == live.cursor
        and found.data.fingerprint in (live.data.fingerprint, live.data.snapshot_fingerprint)
    )


def _signs_of_a_cut(found: _Found, last: Dataset | None, live: Metadata) -> list[str]:
    if last:
        return list(cuts.signs(found.data, last, found.data.origin.tables))
    if found.name == live.dataset:
        return list(cuts.signs_without_snapshot(found.data, live.data))
    return []


def _train(
    store: ModelStore,
    event_log: EventLog,
    inputs: Inputs,
    pointer: Pointer,
    force: bool,
    fresh: bool,
) -> Outcome:
    """Train a candidate, and publish it if it passes the gate."""
    live = store.load(pointer.version)
    before = live.metadata
    # A provisional model is neither a start to carry on from nor a standard to meet.
    follows_live = inputs.name == before.dataset and not before.provisional
    warm = None
    if follows_live and inputs.source.options == before.source.options and not fresh:
        warm = Warm.of(live, pointer.version, inputs.data)
    candidate = pipeline.fit(inputs, warm)

    reasons = list(promotion.faults(candidate))
    if follows_live and not force:
        reasons += promotion.objections(candidate, inputs.data, live)
    if reasons:
        return Outcome("refused", f"the new model was refused: {'; '.join(reasons)}")

    dataset_choice.confirm(store, event_log, inputs.name, inputs.source, inputs.options.dataset)
    # The pointer moves last, so whatever fails leaves the old model live, and a published model's
    # snapshot never has a user whom the model lacks.
    snapshots.save(store, inputs.name, inputs.source_data)
    version = store.add(candidate)
    store.load(version)  # Only a version that opens may go live.
    if not _succeed(store, pointer, version):
        reason = f"the live version was changed during training, so {version} is not live"
        return Outcome("pinned", reason, left_undone=force)
    return Outcome("published", f"{version} is live")


def _succeed(store: ModelStore, pointer: Pointer, version: str) -> bool:
    """A write can fail after it has taken effect, as when a bucket's reply is lost."""
    try:
        return store.succeed(pointer, version)
    except OSError:
        if store.live().version != version:
            raise
        return True


def _tidied(
    outcome: Outcome, store: ModelStore, event_log: EventLog, keep: int, force: bool
) -> Outcome:
    """Prune, expire and compact. A failure here is told, but does not change the live model."""
    try:
        store.prune(keep)
        event_log.expire_impressions()
        if outcome.outcome == "published":
            event_log.compact(store.metadata(store.live().version).dataset)
    except (FmrecError, OSError) as error:
        reason = f"{outcome.reason}; but old versions or deleted rows may be left: {error}"
        log.warning("Old versions or deleted rows may be left: %s", error)
        return Outcome(outcome.outcome, reason, left_undone=force)
    return outcome


def _is_unrelated(data: str, live: Metadata) -> bool:
    """A new source is a newer export of the same data, unless just one of the two is the sample."""
    return addresses.is_sample(data) != dataset_choice.is_sample(live.dataset)
