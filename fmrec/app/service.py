"""The model that a worker is serving, kept in step with the models folder."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from fmrec.app.config import Config
from fmrec.errors import FmrecError, Unavailable
from fmrec.progress import log
from fmrec.recommender import Recommender
from fmrec.store.models import ModelStore

_POLL_SECONDS = 0.5


class Service:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = ModelStore(config.models)
        self._recommender: Recommender | None = None
        self._problem = ""
        self._refused: str | None = None

    def recommender(self) -> Recommender:
        """Call once a request, so that the whole request uses one version."""
        if self._recommender is None:
            raise Unavailable(self._problem)
        return self._recommender

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh()

        # One request's product is too small for BLAS's threads to help, and they spin while idle.
        with threadpool_limits(1, "blas"):
            self.refresh()
            watcher = threading.Thread(target=watch, daemon=True)
            watcher.start()
            yield
            stop.set()
            watcher.join()

    def refresh(self) -> None:
        """Take up the live version, if it is new and whole."""
        try:
            version = self.store.live()
            if version not in (self._refused, self._recommender and self._recommender.version):
                self._refused = version
                recommender = Recommender(self.store.load(version), version)
                recommender.recommend(recommender.model.users.ids[0], exclude=["warm"])
                self._recommender, self._refused = recommender, None
                log.info("Serving model %s", version)
        except (FmrecError, OSError) as error:
            if str(error) != self._problem:
                log.warning("%s", error)
            self._problem = str(error)
