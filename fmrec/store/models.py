"""The folder of model versions, and the pointer that names the live one."""

import json
import re
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from fmrec.errors import FmrecError, Unavailable
from fmrec.model.model import Model
from fmrec.store import artifact
from fmrec.store.files import TEMPORARY, durable, rename

_VERSION = re.compile(r"\d{8}-\d{9}-[0-9a-f]{6}")
_POINTER, _STATUS = "live.json", "retrain.json"
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Pointer:
    """`previous` is where a rollback goes. While `pinned`, retrains leave the live version alone."""

    version: str
    previous: str | None = None
    pinned: bool = False


class ModelStore:
    def __init__(self, root: str | PathLike[str]) -> None:
        self.root = Path(root)

    def pointer(self) -> Pointer | None:
        try:
            return Pointer(**json.loads(self.read(_POINTER)))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            raise FmrecError(f"{self.root / _POINTER} is damaged: run `fmrec models activate VERSION`") from error

    def live(self) -> Pointer:
        pointer = self.pointer()
        if pointer is None:
            raise Unavailable(f"there is no model in {self.root} yet: run `fmrec train`")
        return pointer

    def versions(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.root.glob("*") if _VERSION.fullmatch(path.name))

    def load(self, version: str) -> Model:
        return artifact.load(self._folder(version))

    def report(self, version: str) -> dict[str, Any]:
        return dict(artifact.describe(self._folder(version))["report"])

    def reports(self) -> dict[str, dict[str, Any] | None]:
        """Newest first, with None for a version that cannot be read."""
        found: dict[str, dict[str, Any] | None] = dict.fromkeys(reversed(self.versions()))
        for version in found:
            try:
                found[version] = self.report(version)
            except FmrecError:
                continue
        return found

    def add(self, model: Model) -> str:
        """Write a version, without making it live. It appears whole or not at all."""
        staging = self.root / (TEMPORARY + secrets.token_hex(8))
        staging.mkdir(parents=True)
        try:
            checksum = artifact.save(model, staging)
            # To the millisecond, so that names sort by age.
            version = f"{datetime.now(UTC):%Y%m%d-%H%M%S%f}"[:-3] + f"-{checksum[:6]}"
            rename(staging, self._folder(version))
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return version

    def publish(self, model: Model) -> str:
        version = self.add(model)
        self._point(lambda old: Pointer(version, _displaced(old, version)))
        return version

    def succeed(self, expected: Pointer, version: str) -> bool:
        """Make `version` live, unless someone has moved or pinned the pointer since it was `expected`."""
        return (
            self._point(lambda old: Pointer(version, expected.version) if old in (expected, None) else old).version
            == version
        )

    def activate(self, version: str) -> None:
        self.load(version)
        self._point(lambda old: Pointer(version, _displaced(old, version), pinned=True))

    def rollback(self) -> str:
        """To the version that was live before; once more goes to the one older than that."""
        pointer, datasets = self.live(), {version: r and r["dataset"] for version, r in self.reports().items()}
        target = pointer.previous
        if target is None:
            raise FmrecError("there is no earlier version to roll back to")
        self.load(target)
        if datasets.get(pointer.version) not in (None, datasets[target]):
            raise FmrecError(
                f"{target} is of another data set, with other stored ratings; `activate` it if you mean to"
            )
        older = max((v for v in datasets if v < target and datasets[v] == datasets[target]), default=None)
        return self._point(lambda _: Pointer(target, older, pinned=True)).version

    def unpin(self) -> None:
        self._point(lambda _: replace(self.live(), pinned=False))

    def prune(self, keep: int) -> None:
        """Keep the newest versions, the live one and its rollback target. Clear what crashed runs left."""
        with self._lock():
            pointer = self.live()
            for version in set(self.versions()[:-keep]) - {pointer.version, pointer.previous}:
                doomed = self.root / (TEMPORARY + version)
                self._folder(version).rename(doomed)
                shutil.rmtree(doomed)
        for path in self.root.glob(TEMPORARY + "*"):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def status(self) -> dict[str, Any]:
        """What the retrain job last noted."""
        try:
            return dict(json.loads(self.read(_STATUS)))
        except (OSError, ValueError, TypeError):
            return {}

    def note(self, update: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        with self._lock(), self.writing(_STATUS) as file:
            file.write(json.dumps(self.status() | update(self.status())).encode())

    def note_retrain(self, outcome: str, reason: str) -> None:
        last = {"outcome": outcome, "reason": reason, "finished_at": datetime.now(UTC).isoformat(timespec="seconds")}
        self.note(lambda old: {"last_retrain": last, "outcomes": Counter(old.get("outcomes")) + Counter([outcome])})

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A file beside the versions, which is replaced whole or not at all."""
        return durable(self.root / name)

    def _point(self, change: Callable[[Pointer | None], Pointer]) -> Pointer:
        with self._lock():
            try:
                old = self.pointer()
            except FmrecError:
                old = None
            new = change(old)
            with self.writing(_POINTER) as file:
                file.write(json.dumps(asdict(new)).encode())
        return new

    def _lock(self) -> FileLock:
        return FileLock(self.root / ".lock")

    def _folder(self, version: str) -> Path:
        if not _VERSION.fullmatch(str(version)):
            raise FmrecError(f"{version!r} is not the name of a model version")
        return self.root / version


def _displaced(old: Pointer | None, version: str) -> str | None:
    if old is None:
        return None
    return old.previous if old.version == version else old.version
