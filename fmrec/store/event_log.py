"""A cheap handle on the rating database, which knows when it has been written to."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from fmrec import configured
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change, Counts, LogEntry, Page, Shown
from fmrec.data.experiments import Experiment
from fmrec.errors import FmrecError, Unavailable
from fmrec.store import DEFAULT_DATABASE
from fmrec.store.beacon import Beacon
from fmrec.store.identity import Binding
from fmrec.store.models import ModelStore

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from fmrec.store.database import Database
    from fmrec.store.experiments import ExperimentStore
    from fmrec.store.registry import Registration

CONFIGURED = ""  # stands for the database that the command would use
_PAUSE_SECONDS = 0.02  # between the steps of a compaction, so that waiting writers get their turn


class EventLog:
    """`database` is a URL or a SQLite file, which reads as empty until the first write makes it.

    A SQLite file has its beacon beside it. For PostgreSQL, `beacon` names one.
    """

    def __init__(self, database: str | PathLike[str], beacon: Path | None = None) -> None:
        name = os.fspath(database) or configured.setting("database") or DEFAULT_DATABASE
        name = configured.with_driver(name)
        self.file = _sqlite_file(name)
        self._inode: int | None = None
        self._bindings: dict[str, Binding] = {}
        self._experiments: dict[str, ExperimentStore] = {}
        if self.file:
            self._url = f"sqlite:///{self.file}"
            self._beacon = Beacon(Path(f"{self.file}-beacon"))
        else:
            self._url = name
            self._beacon = Beacon(beacon)

    @cached_property
    def database(self) -> "Database":
        """Opened at first use: SQLAlchemy is slow to import, and often not needed."""
        from fmrec.store.database import Database

        return Database(self._url, self.file)

    def check(self) -> None:
        """Refuse a missing driver or a newer format now. A database that is down may come back."""
        with suppress(Unavailable):
            self.datasets()

    def close(self) -> None:
        """Store any enrolments that wait, and close the database."""
        for experiments in self._experiments.values():
            with suppress(Unavailable):
                experiments.flush()
        self._close_database()

    def _close_database(self) -> None:
        if "database" in vars(self):
            self.database.close()

    def pages(self, dataset: str, after: int = 0) -> Iterator[Page]:
        """The log after a `seq`, in order, as a `ChangeSet` takes it."""
        return iter(()) if self.is_missing() else self.database.pages(dataset, after)

    def change_set(self, dataset: str) -> ChangeSet:
        """The whole log."""
        change_set = ChangeSet()
        for page in self.pages(dataset):
            change_set.apply_page(page)
        return change_set

    def item_changes(self, dataset: str) -> list[Change]:
        """All of them, in order."""
        return [] if self.is_missing() else list(self.database.uncompacted(dataset, 0, ["item"]))

    def impressions(self, dataset: str, after: int, most: int) -> list[Shown]:
        """The newest `most` rows of impressions after a `seq`, oldest first."""
        return [] if self.is_missing() else self.database.impressions(dataset, after, most)

    def append(self, dataset: str, entries: Sequence[LogEntry], quietly: bool = False) -> None:
        """Store changes, each with its event_id if any, durably and all or none.

        Readers find those stored `quietly` when they next poll, or are told by `announce`.
        """
        token = self._token_to_write(dataset)
        self.database.append(dataset, entries, token)
        if not quietly:
            self.announce()

    def announce(self) -> None:
        """Make this machine's readers catch up before their next answer."""
        self._beacon.flash()

    def writing(self, dataset: str) -> AbstractContextManager[tuple["Connection", int]]:
        """A transaction for what is kept beside a data set's log, and the log's last `seq`."""
        token = self._token_to_write(dataset)
        return self.database.writing(dataset, token)

    def _token_to_write(self, dataset: str) -> str | None:
        binding = self._bindings.get(dataset)
        return binding.token() if binding else None

    def experiments(self, dataset: str) -> "ExperimentStore":
        """The data set's, which are kept beside its log."""
        from fmrec.store.experiments import ExperimentStore  # It imports SQLAlchemy too.

        if dataset not in self._experiments:
            self._experiments.setdefault(dataset, ExperimentStore(self, dataset))
        return self._experiments[dataset]

    def running_experiment(self, dataset: str) -> Experiment | None:
        return None if self.is_missing() else self.experiments(dataset).running()

    def _versions_in_use(self, store: ModelStore) -> set[str]:
        running = filter(None, map(self.running_experiment, store.datasets()))
        return {version for experiment in running for version in experiment.versions}

    def head(self, dataset: str) -> int:
        """The `seq` of the last change, or 0: the cursor of a model that has the whole log."""
        return 0 if self.is_missing() else self.database.head(dataset)

    def counts(self, dataset: str) -> Counts:
        """What the log holds, less what deletions and compaction have dropped."""
        return Counts() if self.is_missing() else self.database.registry.counts(dataset)

    def compact(self, dataset: str) -> None:
        """Make the log smaller and quicker to read. What it adds up to, and its head, stay."""
        if self.is_missing():
            return
        while self.database.compact_some(dataset):
            time.sleep(_PAUSE_SECONDS)

    def expire_impressions(self) -> None:
        """Delete those that are too old to count, in every data set."""
        while not self.is_missing() and self.database.expire_some():
            time.sleep(_PAUSE_SECONDS)

    def compact_if_long(self, dataset: str, stop: threading.Event) -> None:
        """Expire impressions, and compact until a short tail of rows is left or `stop` is set."""
        while not stop.is_set() and self.database.expire_some():
            stop.wait(_PAUSE_SECONDS)
        while not stop.wait(_PAUSE_SECONDS) and self.database.has_long_tail(dataset):
            self.database.compact_some(dataset)

    def is_missing(self) -> bool:
        """Whether the database is a SQLite file that does not exist."""
        return self.file is not None and not self.file.exists()

    def bind(self, store: ModelStore, dataset: str) -> Binding:
        """From now on `verify` and `append` refuse any database but the data set's own.

        The store no longer prunes a version that an experiment here is using.
        """
        store.versions_in_use = partial(self._versions_in_use, store)
        binding = self._bindings.get(dataset)
        if binding and binding.store is store:
            binding.reread()
        else:
            binding = Binding(store, self, dataset)
            self._bindings[dataset] = binding
        return binding

    def model_store(self, dataset: str) -> ModelStore | None:
        """The one that the data set is bound to, if any."""
        binding = self._bindings.get(dataset)
        return binding.store if binding else None

    def verify(self, dataset: str) -> None:
        """Raise WrongDatabase if the data set is bound to another database."""
        if dataset in self._bindings:
            self._bindings[dataset].verify()

    def refusal(self, dataset: str) -> str | None:
        """Why this was the wrong database when it last answered, if it was. It makes no query."""
        binding = self._bindings.get(dataset)
        return binding.refusal if binding else None

    def token(self, dataset: str) -> str | None:
        """The data set's token. Nothing is created or migrated."""
        self._follow_file()
        return None if self.is_missing() else self.database.registry.token(dataset)

    def datasets(self) -> dict[str, "Registration"]:
        """By name. Nothing is created or migrated."""
        self._follow_file()
        return {} if self.is_missing() else self.database.registry.all()

    def _follow_file(self) -> None:
        """Open connections would go on using a SQLite file that another has replaced."""
        if self.file is None:
            return
        with suppress(OSError):
            inode = self.file.stat().st_ino
            if self._inode not in (None, inode):
                self._close_database()
                vars(self).pop("database", None)
                self._beacon.watch()
            self._inode = inode

    def signal(self) -> bytes:
        """Differs from an earlier one if a process on this machine has written since."""
        return self._beacon.signal()

    def watch(self) -> None:
        """Make `signal` cheap enough to check at every request."""
        self._beacon.watch()

    def exclusive(self, dataset: str) -> AbstractContextManager[bool]:
        """Whether this process alone may retrain the data set. Its death frees the lock."""
        if self.file:
            return _try_lock(Path(f"{self.file}-retrain"))
        return self.database.advisory_lock(f"retrain {dataset}")


def _sqlite_file(name: str) -> Path | None:
    """The file that a --database value names, or None for PostgreSQL."""
    if name.startswith("postgresql+psycopg://"):
        return None
    if "://" in name and not name.startswith("sqlite:///"):
        raise FmrecError("--database must be a file, or a sqlite:/// or postgresql:// URL")
    if name.endswith(":memory:"):
        raise FmrecError(
            "--database must be on disk, since a write is acknowledged only once it is durable"
        )
    return Path(name.removeprefix("sqlite:///")).absolute()


@contextmanager
def _try_lock(file: Path) -> Iterator[bool]:
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file, blocking=False)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
