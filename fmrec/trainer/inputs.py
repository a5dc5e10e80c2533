"""What a training starts from: a source's data, with the stored changes laid over it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from fmrec.arrays import Ints
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change
from fmrec.errors import FmrecError
from fmrec.model.metadata import DataSummary, Source
from fmrec.reading import addresses
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.data import (
    arrivals,
    cuts,
    dataset,
    dataset_choice,
    item_changes,
    snapshots,
    stored,
    summary,
)
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.options import Options
from fmrec.trainer.retrain import rereading
from fmrec.trainer.retrain.rereading import Rereading

# These say how this machine runs a training, and not what is trained, so they are not recorded.
_MACHINE_OPTIONS = ("threads", "scheduler", "cache", "mirror")


@dataclass(frozen=True)
class Inputs:
    """Everything that one model is trained from.

    `source_data` is the source less what was deleted. `data` also has what was added to the log of
    data set `name`, up to `cursor`. `fingerprint` is the source's, as it was read, and
    `kept_fingerprint` is `source_data`'s.
    first_seen: (items,), when each of `data`'s first appeared.
    """

    source_data: Dataset
    data: Dataset
    options: Options
    source: Source
    name: str
    cursor: int
    fingerprint: str
    kept_fingerprint: str
    first_seen: Ints

    @classmethod
    def of(
        cls,
        data: Dataset,
        options: Options,
        source: Source,
        name: str,
        event_log: EventLog | None,
        last: Dataset | None = None,
    ) -> "Inputs":
        """Apply the stored changes of data set `name` to the data that was read.

        `last` is its snapshot, which shows the item fields that the source has changed since.
        """
        change_set = event_log.change_set(name) if event_log else ChangeSet()
        fingerprint = data.fingerprint
        data = item_changes.with_dropped(data, last)
        origin = data.origin
        changes: list[Change] = []
        if event_log and change_set.items:
            changes = event_log.item_changes(name)
            change_set.items, origin = item_changes.settled(changes, change_set.cursor, data, last)
        origin = replace(origin, first_seen=arrivals.to_remember(data, last))
        kept = stored.without_deleted(data, change_set)  # Mostly `data`, which is hashed already.
        source_data = replace(kept, origin=origin)
        all_data = stored.with_added(source_data, change_set)
        first_seen = arrivals.first_seen(all_data, source_data, changes)
        return cls(
            source_data=source_data,
            data=all_data,
            options=options,
            source=source,
            name=name,
            cursor=change_set.cursor,
            fingerprint=fingerprint,
            kept_fingerprint=kept.fingerprint,
            first_seen=first_seen,
        )

    def summarise(self) -> DataSummary:
        """With the fingerprints by which a retrain tells that nothing has changed."""
        described = summary.of(self.data)
        if self.kept_fingerprint != self.fingerprint:
            described = replace(described, snapshot_fingerprint=self.kept_fingerprint)
        return replace(described, fingerprint=self.fingerprint)


def read(
    ratings: Any, given: Mapping[str, Any], store: ModelStore, event_log: EventLog | None
) -> Inputs:
    """`given` are the options. With no `ratings`, the live model's source is read again."""
    options = Options.of(given)
    earlier = None
    if ratings is None:
        earlier = dataset_choice.to_repeat(store, event_log, options.dataset)
    if earlier is None:
        data = dataset.load(ratings, options)
        source = describe_source(ratings, options)
        name = dataset_choice.choose(store, event_log, source, data, options.dataset)
    else:
        overrides = {name: value for name, value in given.items() if value is not None}
        options = Options.of(earlier.source.options | overrides)
        source = replace(describe_source(None, options), data=earlier.source.data)
        data = Rereading(store, earlier, source, options).read()
        name = options.dataset or earlier.dataset
        dataset_choice.choose(store, event_log, source, data, name)
    last = snapshots.find(store, name)
    if earlier and last:  # Data that is named is the user's own choice, however small.
        _refuse_cut(store, name, source, data, last)
    return Inputs.of(data, options, source, name, event_log, last)


def _refuse_cut(store: ModelStore, name: str, source: Source, data: Dataset, last: Dataset) -> None:
    """Where the data set's own tables are read again. Any others are the user's new choice."""
    earlier = dataset_choice.last_model(store, name)
    tables = rereading.unmoved_tables(source, earlier.source) if earlier else []
    signs = list(cuts.signs(data, last, tables))
    if signs:
        raise FmrecError(cuts.refusal(signs))


def describe_source(ratings: Any, options: Options) -> Source:
    """What a retrain needs to run the same training again."""
    recorded = {}
    for name, value in vars(options).items():
        if name in ("items", "users") and value is not None:
            recorded[name] = addresses.source_name(value) or addresses.FRAME
        elif name not in _MACHINE_OPTIONS and value != getattr(Options, name):
            recorded[name] = value
    # Through JSON, so that it equals what a stored model gives back.
    encoded = msgspec.json.encode(recorded, enc_hook=_from_numpy)
    return Source(addresses.source_name(ratings), msgspec.json.decode(encoded))


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise FmrecError(f"an option cannot be a {type(value).__name__}")
    return value.tolist()
