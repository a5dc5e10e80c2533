"""The model that a worker is serving, kept in step with the model store and the database."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from starlette.concurrency import run_in_threadpool
from threadpoolctl import threadpool_limits

from fmrec.app import scratch
from fmrec.app.config import Config
from fmrec.app.metrics import Metrics, counting_in
from fmrec.app.writer import Writer
from fmrec.data.changes import LogEntry
from fmrec.errors import FmrecError, Unavailable, WrongDatabase
from fmrec.progress import log
from fmrec.recommender import Recommender
from fmrec.serving.state import POLL_SECONDS
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.store.retrains import RetrainStatus

_SYNC_SECONDS = POLL_SECONDS * 1.01  # just late enough that each sync is due
_BUCKET_POLL_SECONDS = 2  # each read of a bucket is billed
_POLLS_BEFORE_RETRYING = 40  # a version that was refused
_SECONDS_TO_STOP = 5  # for a background job, at shutdown


@contextmanager
def running(config: Config) -> Iterator["Service"]:
    """Start one worker's service, and stop its parts in the reverse order."""
    with ExitStack() as stack:
        # One request's product is too small for BLAS's threads to help, and they spin while idle.
        stack.enter_context(threadpool_limits(1, "blas"))
        folder = stack.enter_context(scratch.shared_folder())
        metrics = stack.enter_context(counting_in(folder))
        event_log = stack.enter_context(closing(EventLog(config.database, folder / "beacon")))
        writer = stack.enter_context(closing(Writer(event_log)))

        service = Service(ModelStore(config.models), event_log, writer, metrics)
        service.load_first_model()
        if not service.refusal():  # Nothing is created beside a wrong database.
            event_log.watch()
        pointer_seconds = _BUCKET_POLL_SECONDS if service.store.cache else POLL_SECONDS
        stack.enter_context(_repeating(service.follow_pointer, pointer_seconds))
        stack.enter_context(_repeating(service.sync, _SYNC_SECONDS))
        stack.enter_context(_repeating(service.count_trends, POLL_SECONDS))
        yield service


@contextmanager
def _repeating(job: Callable[[], None], seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            job()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_SECONDS_TO_STOP)


class Service:
    """What the routes share. `current` is None until a model has loaded.

    `problems` holds the present failure, if any, of each part: "model", "storage" and so on.
    """

    def __init__(
        self, store: ModelStore, event_log: EventLog, writer: Writer, metrics: Metrics
    ) -> None:
        self.store = store
        self.writer = writer
        self.metrics = metrics
        self.current: Recommender | None = None
        self.problems: dict[str, str] = {}
        self._event_log = event_log
        self._refused_version: str | None = None
        self._first_refusal: str | None = None
        self._polls = 0
        self._retrain_status = RetrainStatus()

    def recommender(self) -> Recommender:
        """Call once a request, so that the whole request uses one version."""
        if self.current is None:
            reason = self.problems.get("storage") or self.problems.get("model")
            raise Unavailable(reason or "the model is loading")
        refusal = self.refusal()
        if refusal:
            raise WrongDatabase(refusal)
        return self.current

    def refusal(self) -> str | None:
        """Why the database is not the current model's, or cannot be used, if that is so."""
        current = self.current
        if current is None:
            return None
        refusal = self._event_log.refusal(current.dataset)
        if refusal is None and not current.state.synced:
            return self._first_refusal  # It stands until the log has been read.
        return refusal

    async def synced_recommender(self) -> Recommender:
        """`recommender`, once it has read what any process on this machine has written."""
        recommender = self.recommender()
        if recommender.state.behind():
            await run_in_threadpool(self._sync, recommender)
        return recommender

    async def write_batch(self, recommender: Recommender, entries: Sequence[LogEntry]) -> None:
        """Store changes that are slow to take in. Readers need not wait until that is done."""
        await self.writer.write(recommender.dataset, entries, quietly=True)
        await run_in_threadpool(self._sync, recommender, only_if_due=False)
        self._event_log.announce()

    def sync(self) -> None:
        """Read the database's new changes into the current model."""
        if self.current is not None:
            self._sync(self.current)

    def _sync(self, recommender: Recommender, only_if_due: bool = True) -> None:
        with self._noting_failure("database"):
            recommender.state.sync(only_if_due)

    def count_trends(self) -> None:
        """Count a backlog of changes now, and not when a stranger is waiting for a list."""
        current = self.current
        if current is None:
            return
        for state in [current.state, *current.state.arm_states()]:
            if state.trending.is_far_behind():
                with self._noting_failure("trending"):
                    state.trending.catch_up()

    def retrain_status(self) -> RetrainStatus:
        """What the retrain job last wrote; as last read, while the storage is out of reach."""
        if "storage" not in self.problems:
            with suppress(OSError):
                self._retrain_status = self.store.retrains.status()
        return self._retrain_status

    def load_first_model(self) -> None:
        """A damaged version gives way to an earlier one, and storage that is down to the cache."""
        self.follow_pointer()
        if self.current is not None:
            return
        try:
            self._take_up_a_fallback(self.store)
        except OSError:
            if self.store.cache:
                with suppress(OSError):
                    self._take_up_a_fallback(self.store.cache)

    def follow_pointer(self) -> None:
        """Switch to the store's live version, if it is new and sound."""
        self._polls += 1
        with self._noting_failure("storage"):
            try:
                self._take_up_if_new(self.store.live().version)
            except ConnectionError:
                self._refused_version = None  # The storage is at fault, and not the version.
                raise
            except Exception as error:
                self._note("model", error)

    def _take_up_if_new(self, version: str) -> None:
        now_and_then = self._polls % _POLLS_BEFORE_RETRYING == 0
        if self.current is not None and version == self.current.version:
            if now_and_then:
                self.store.serving(version)
        elif version == self._refused_version and not now_and_then:
            return  # It may be a copy still under way, so it is tried again later.
        else:
            self._refused_version = version  # unless the next line succeeds
            self._take_up(self.store, version)
        self._refused_version = None
        self.problems.pop("model", None)

    def _take_up_a_fallback(self, store: ModelStore) -> None:
        for version in store.fallbacks():
            with suppress(FmrecError):
                self._take_up(store, version)
                return

    def _take_up(self, store: ModelStore, version: str) -> None:
        """A version is verified, brought up to date and warmed before it replaces the old one."""
        recommender = Recommender(store.load(version), version, self._event_log, follow=False)
        self._event_log.bind(store, recommender.dataset)
        try:
            recommender.state.sync()
        except FmrecError as error:
            self._note("database", error)
            if self.current is not None:
                # It waits, since the old one knows of ratings that this one cannot read yet.
                self._refused_version = None
                raise
        _warm(recommender)
        self.current = recommender
        log.info("Serving model %s", version)
        store.serving(version)

    @contextmanager
    def _noting_failure(self, topic: str) -> Iterator[None]:
        """A background job's failure is logged once, shown in /model, and never ends the job."""
        try:
            yield
        except Exception as error:
            self._note(topic, error)
        else:
            self.problems.pop(topic, None)

    def _note(self, topic: str, error: Exception) -> None:
        if self.problems.get(topic) != str(error):
            is_expected = isinstance(error, FmrecError | OSError)
            log.warning("%s", error, exc_info=not is_expected)
        self.problems[topic] = str(error)
        if isinstance(error, WrongDatabase):
            self._first_refusal = str(error)


def _warm(recommender: Recommender) -> None:
    """Build what is made on first use, so that no request waits for it."""
    example = recommender.example()
    recommender.recommend(example["user_id"], history=[example["item_id"]], experiment=False)
    if not recommender.state.trending.is_far_behind():  # A backlog should not delay the start.
        recommender.trending()
    recommender.predict(example["user_id"], example["item_id"])
