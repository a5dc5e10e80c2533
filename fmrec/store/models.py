"""The model versions, and which of them is live."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fmrec import configured
from fmrec.errors import FmrecError, Unavailable
from fmrec.model.metadata import Metadata
from fmrec.model.model import Model
from fmrec.store import artifact, pointers
from fmrec.store.folder import Folder
from fmrec.store.pointers import Pointer, displaced
from fmrec.store.relocation import relocated
from fmrec.store.retrains import Retrains
from fmrec.store.storage import VERSION, Storage

if TYPE_CHECKING:
    from fmrec.store.bucket import Bucket

_TOKENS_FILE = "datasets.json"


class ModelStore:
    """The models at `location`, which is a folder or an s3:// URL.

    A bucket has a local `cache`. That is a store of its own, whose pointer names the version to
    start with while the bucket is out of reach.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.storage: Storage
        self.cache: ModelStore | None = None
        self.folder: str | None = None  # absolute
        self.versions_in_use: Callable[[], set[str]] = set  # `EventLog.bind` replaces it.
        name = os.fspath(location)
        if "://" in name:
            bucket = _open_bucket(name)
            self.storage = bucket
            self.cache = ModelStore(bucket.cache.root)
        else:
            self.storage = Folder(Path(name))
            self.folder = os.path.realpath(name)
        self.location = self.folder or str(self.storage)
        self.retrains = Retrains(self.storage)

    # Reading

    def pointer(self) -> Pointer | None:
        """None until a model is published."""
        content = self.storage.read(pointers.FILE)
        if content is None:
            return None
        pointer = pointers.parsed(content)
        if pointer is None:
            raise FmrecError(
                f"{self.storage}/{pointers.FILE} is damaged: run `fmrec models activate VERSION`"
            )
        return pointer

    def live(self) -> Pointer:
        """The pointer, or an error that says how to get a model."""
        pointer = self.pointer()
        if pointer is None:
            raise Unavailable(f"there is no model in {self.storage} yet: run `fmrec train`")
        return pointer

    def versions(self) -> list[str]:
        """Oldest first."""
        return self.storage.versions()

    def fallbacks(self) -> list[str]:
        """The versions to try at start-up: the live one, the one before it, then newest first.

        A damaged pointer leaves only the last of those. With no pointer, nothing was published.
        """
        content = self.storage.read(pointers.FILE)
        if content is None:
            return []
        pointer = pointers.parsed(content)
        preferred = [pointer.version, pointer.previous] if pointer else []
        in_order = dict.fromkeys([*preferred, *reversed(self.versions())])
        return [version for version in in_order if version]

    def load(self, version: str) -> Model:
        """The model, with every file verified."""
        _check_name(version)
        model = self.storage.load(version)
        self._tidy_cache(in_use=version)
        return replace(model, metadata=relocated(model.metadata, self.folder))

    def metadata(self, version: str) -> Metadata:
        """Cheaper than `load`, since it reads only the manifest."""
        _check_name(version)
        manifest = self.storage.read(f"{version}/{artifact.MANIFEST}")
        return relocated(artifact.read_metadata(version, manifest), self.folder)

    def all_metadata(self) -> dict[str, Metadata | None]:
        """By version, newest first, with None for one that cannot be read."""
        found: dict[str, Metadata | None] = {}
        for version in reversed(self.versions()):
            try:
                found[version] = self.metadata(version)
            except (FmrecError, PermissionError, IsADirectoryError, NotADirectoryError):
                found[version] = None
        return found

    def preferred_metadata(self) -> list[Metadata]:
        """Of the versions that can be read: the live one first, and then the newest."""
        pointer = pointers.parsed(self.storage.read(pointers.FILE))
        kept = self.all_metadata()
        live = kept.pop(pointer.version, None) if pointer else None
        return [metadata for metadata in [live, *kept.values()] if metadata]

    # The data sets' tokens, which the database must have too

    def tokens(self) -> dict[str, str]:
        """By the data set's name, in the order of their recording."""
        content = self.storage.read(_TOKENS_FILE)
        if content and self.cache and self.cache.storage.read(_TOKENS_FILE) != content:
            self.cache.storage.update(_TOKENS_FILE, lambda _: content)
        return _parse_tokens(content)

    def datasets(self) -> list[str]:
        """Their names: the live model's, and then the most recently trained first."""
        trained = [metadata.dataset for metadata in self.preferred_metadata()]
        return list(dict.fromkeys([*trained, *reversed(self.tokens())]))

    def record_token(self, dataset: str, token: str) -> None:
        """Replaces any that the data set had."""

        def rewrite(content: bytes | None) -> bytes:
            return msgspec.json.encode(_parse_tokens(content) | {dataset: token})

        self.storage.update(_TOKENS_FILE, rewrite)

    # Adding and removing versions

    def add(self, model: Model) -> str:
        """Write a version, without making it live, and return its name."""
        source = replace(model.metadata.source, store=self.folder)
        model = replace(model, metadata=replace(model.metadata, source=source))
        with self.storage.staging() as staged:
            checksum = artifact.save(model, staged)
            # To the millisecond, so that names sort by age.
            now = datetime.now(UTC)
            version = f"{now:%Y%m%d-%H%M%S}{now.microsecond // 1000:03}-{checksum[:6]}"
            self.storage.add(staged, version)
        return version

    def prune(self, keep: int) -> None:
        """Keep the newest versions, the live one, its rollback target and any in an experiment."""

        def unwanted() -> set[str]:
            pointer = self.live()
            old = set(self.versions()[:-keep]) - {pointer.version, pointer.previous}
            return old - self.versions_in_use() if old else old

        self.storage.remove(unwanted)
        self._tidy_cache()

    # Moving the pointer

    def publish(self, version: str) -> None:
        """Make `version` live, and unpinned."""
        pointers.move(self.storage, lambda old: Pointer(version, displaced(old, version)))

    def succeed(self, expected: Pointer, version: str) -> bool:
        """Make `version` live, unless the pointer has changed since it was `expected`."""

        def successor(old: Pointer | None) -> Pointer:
            if old is None or old == expected:
                return Pointer(version, previous=expected.version)
            return old

        return pointers.move(self.storage, successor).version == version

    def activate(self, version: str) -> None:
        """Make `version` live, and pin it."""
        self._pin(version, previous=lambda old: displaced(old, version))

    def rollback(self) -> str:
        """Pin the version that was live before. Once more goes to the one older than that."""
        pointer = self.live()
        target = pointer.previous
        if target is None:
            raise FmrecError("there is no earlier version to roll back to")
        dataset = self.metadata(target).dataset
        datasets = {
            version: metadata.dataset
            for version, metadata in self.all_metadata().items()
            if metadata
        }
        if pointer.version in datasets and datasets[pointer.version] != dataset:
            raise FmrecError(
                f"{target} is of another data set, with other stored ratings; "
                "`activate` it if you mean to"
            )
        older = [each for each in datasets if each < target and datasets[each] == dataset]
        self._pin(target, previous=lambda _: max(older, default=None))
        return target

    def unpin(self) -> None:
        """Let retrains replace the live version again."""
        pointers.move(self.storage, lambda old: replace(old or self.live(), pinned=False))

    def _pin(self, version: str, previous: Callable[[Pointer | None], str | None]) -> None:
        def pinned(old: Pointer | None) -> Pointer:
            self.metadata(version)  # It may have been pruned meanwhile, or be only in the cache.
            return Pointer(version, previous(old), pinned=True)

        self.load(version)  # Only a version that opens may go live.
        pointers.move(self.storage, pinned)

    # A bucket's cache

    def serving(self, version: str) -> None:
        """Note in the cache which version to start with while the storage is out of reach."""
        if self.cache is None:
            return
        if self.cache._first_fallback() != version:
            pointers.move(self.cache.storage, lambda _: Pointer(version))
        self._tidy_cache(in_use=version)

    def _first_fallback(self) -> str | None:
        fallbacks = self.fallbacks()
        return fallbacks[0] if fallbacks else None

    def _tidy_cache(self, in_use: str | None = None) -> None:
        """What was pruned leaves the cache too, since it may hold a deleted user."""
        cache = self.cache
        if cache is None:
            return
        with suppress(OSError):
            # The cache is listed first, or a version that arrives meanwhile would look pruned.
            cached = set(cache.versions())
            pruned = cached - set(self.versions()) - {in_use}

            def unwanted() -> set[str]:
                return pruned.intersection(cache.versions()) - {cache._first_fallback()}

            cache.storage.remove(unwanted)


def _open_bucket(url: str) -> "Bucket":
    if not url.startswith("s3://"):
        raise FmrecError("--models must be a folder, or an s3:// URL")
    try:
        from fmrec.store.bucket import Bucket
    except ImportError as error:
        raise FmrecError(f"--models {url} needs {error.name}: install fmrec[cluster]") from error
    caches = configured.setting("model_cache") or configured.user_cache() / "models"
    return Bucket(url, Path(caches))


def _check_name(version: str) -> None:
    """A name becomes part of a path, so nothing else may pass for one."""
    if not VERSION.fullmatch(str(version)):
        raise FmrecError(f"{version!r} is not the name of a model version")


def _parse_tokens(content: bytes | None) -> dict[str, str]:
    try:
        return msgspec.json.decode(b"{}" if content is None else content, type=dict[str, str])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FmrecError(
            f"the model store's {_TOKENS_FILE} is damaged: check --database, and then remove it"
        ) from error
