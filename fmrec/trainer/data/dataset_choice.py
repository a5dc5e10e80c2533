"""Which data set a training run belongs to, and so whose stored changes apply.

Any data continues the model store's data set. Only the bundled sample has one apart. Where that
would leave stored changes behind, or lay them over unrelated data, the user is asked.
"""

import os
import re
import secrets
import shlex
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from fmrec.arrays import Ints
from fmrec.errors import FmrecError
from fmrec.model.metadata import Metadata, Source
from fmrec.reading import addresses
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.data import snapshots
from fmrec.trainer.data.dataset import Dataset

if TYPE_CHECKING:
    from fmrec.store.registry import Registration

_SAMPLE_NAME = re.compile(r"sample(-[0-9a-f]{8})?")  # Release 0.1.0 gave it no suffix.
# Two tables are compared on this many (user, item) pairs of the smaller one.
_SAMPLED_PAIRS = 2000
# They are unrelated if the larger one has no more than this share of those.
_UNRELATED_SHARE = 0.5


def is_sample(name: str) -> bool:
    """Whether this is the name of a data set that was made for the bundled sample."""
    return _SAMPLE_NAME.fullmatch(name) is not None


def check_database(store: ModelStore, event_log: EventLog, named: str | None) -> None:
    """Refuse the wrong database, before any data is read. `named` is --dataset."""
    held = store.datasets()
    if named:
        event_log.bind(store, named).verify()
    elif held:
        event_log.bind(store, held[0]).verify()


def last_model(store: ModelStore, name: str) -> Metadata | None:
    """Of the data set's kept models, the one that the store prefers."""
    return next((each for each in store.preferred_metadata() if each.dataset == name), None)


def to_repeat(store: ModelStore, event_log: EventLog | None, named: str | None) -> Metadata | None:
    """The model whose source and options a run with no data takes, or None for the sample."""
    if named and (own := last_model(store, named)):
        return own
    if named and event_log and has_changes(event_log, named):
        raise FmrecError(f"{store.storage} has no model of data set {named}: name its data too")
    kept = store.preferred_metadata()
    if not kept and store.versions():
        raise FmrecError(f"no model in {store.storage} can be read: name the data to train on")
    return kept[0] if kept else None


def choose(
    store: ModelStore,
    event_log: EventLog | None,
    source: Source,
    data: Dataset,
    named: str | None,
) -> str:
    """The name of the data set that `data`, read from `source`, is to be trained as."""
    name = named or _unnamed(store, event_log, source, data)
    if event_log:
        event_log.bind(store, name).verify()
    return name


def confirm(
    store: ModelStore, event_log: EventLog, name: str, source: Source, named: str | None
) -> None:
    """Register the data set, just before publishing.

    The checks are made again, since the service went on storing changes during the training.
    """
    if not named:
        _refuse_to_leave(store, event_log, name)
    event_log.bind(store, name).register()
    location = store.location
    if store.folder and event_log.file:  # The two are likely to move together.
        location = os.path.relpath(store.folder, event_log.file.resolve().parent)
    address = source.data
    if addresses.is_url(address):  # Release 0.1.0 recorded some secrets.
        address = addresses.source_name(address)
    event_log.database.registry.describe(name, address or addresses.FRAME, location)


def has_changes(event_log: EventLog, name: str) -> bool:
    """Whether anything was ever stored for the data set."""
    registration = event_log.datasets().get(name)
    return registration is not None and registration.head > 0


def _unnamed(store: ModelStore, event_log: EventLog | None, source: Source, data: Dataset) -> str:
    wants_sample = source.data == addresses.SAMPLE
    held = store.datasets()
    candidates = [name for name in held if is_sample(name) == wants_sample]
    prefix = "sample" if wants_sample else "data"
    name = candidates[0] if candidates else f"{prefix}-{secrets.token_hex(4)}"
    if event_log is None:
        return name

    _refuse_to_leave(store, event_log, name)
    if candidates:
        may_be_unrelated = not wants_sample and has_changes(event_log, name)
        if may_be_unrelated and not _continues(store, name, source, data):
            _ask(f"this data has little in common with data set {name}, which has", name)
        return name
    if held and wants_sample:
        return name

    stranded = _stranded(store, event_log)
    for other in stranded:
        if not is_sample(other):
            _ask(f"{store.storage} has no model of data set {other}, which has", other)
    return stranded[0] if stranded and wants_sample else name


def _refuse_to_leave(store: ModelStore, event_log: EventLog, name: str) -> None:
    held = store.datasets()
    if held and held[0] != name and not is_sample(held[0]) and has_changes(event_log, held[0]):
        _ask(f"this would leave data set {held[0]}, which has", held[0])


def _ask(situation: str, name: str) -> NoReturn:
    raise FmrecError(
        f"{situation} stored ratings, deletions or item changes. "
        f"Pass --dataset {shlex.quote(name)} to apply them to this data, or --dataset with a new "
        "name to start without them. `fmrec datasets` shows what is stored"
    )


def _stranded(store: ModelStore, event_log: EventLog) -> list[str]:
    """The data sets that have stored changes, and whose model store cannot be found."""
    return [
        name
        for name, registration in event_log.datasets().items()
        if registration.head and not _has_another_store(registration, store, event_log)
    ]


def _has_another_store(
    registration: "Registration", store: ModelStore, event_log: EventLog
) -> bool:
    location = registration.store
    if location is None:
        return False
    if addresses.is_url(location):  # Our keys may not open another project's bucket.
        return location != store.location
    if event_log.file:
        location = str(event_log.file.resolve().parent / location)
    try:
        return registration.name in ModelStore(location).datasets()
    except (FmrecError, OSError):
        return False


def _continues(store: ModelStore, name: str, source: Source, data: Dataset) -> bool:
    """Whether the data is read from where the data set's was, or is much the same."""
    earlier = last_model(store, name)
    if earlier and _is_same_table(earlier, source):
        return True
    try:
        before = _pairs(snapshots.load(store, name))
    except FmrecError:
        return False
    smaller, larger = sorted([before, _pairs(data)], key=len)
    if len(smaller) == 0:
        return True
    sampled = np.random.default_rng(0).choice(smaller, _SAMPLED_PAIRS)
    shared = larger[np.isin(larger, sampled)]
    return bool(np.isin(sampled, shared).mean() > _UNRELATED_SHARE)


def _is_same_table(earlier: Metadata, source: Source) -> bool:
    same_address = source.data is not None and source.data == earlier.source.data
    return same_address and source.options.get("query") == earlier.source.options.get("query")


def _pairs(data: Dataset) -> Ints:
    """A hash of each event's user id and item id: (events,)."""
    users = data.events.users
    items = data.events.items
    user_hashes = users.ids.hash(seed=1).to_numpy()[users.numbers]
    item_hashes = items.ids.hash(seed=2).to_numpy()[items.numbers]
    hashes: Ints = (user_hashes ^ item_hashes).view(np.int64)
    return hashes
