"""Model versions, and the small files beside them, in a local folder."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from fmrec.model.model import Model
from fmrec.store import artifact
from fmrec.store.files import TEMPORARY, durable, rename
from fmrec.store.storage import ABANDONED_SECONDS, VERSION, Storage


class Folder(Storage):
    """Each version is a subfolder, which appears and disappears by one rename."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def prepare(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        if not os.access(self.root, os.W_OK):
            raise PermissionError(errno.EACCES, "models cannot be written here", str(self.root))

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return durable(self.root / name)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self.lock(), self.writing(name) as file:
            file.write(change(self.read(name)))

    def versions(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("*") if VERSION.fullmatch(path.name))

    def load(self, version: str) -> Model:
        return artifact.load(self.root / version)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        folder = self.root / (TEMPORARY + secrets.token_hex(8))
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, staged: Path, version: str) -> None:
        rename(staged, self.root / version)

    def remove(self, unwanted: Callable[[], set[str]]) -> None:
        with self.lock():
            for version in unwanted():
                self.discard(version)
        for path in self.root.glob(TEMPORARY + "*"):
            with suppress(FileNotFoundError):  # Its writer has just finished it.
                _remove_if_abandoned(path)

    def discard(self, version: str) -> None:
        """Move a version out of sight before deleting its files, so nobody sees half of it."""
        with self.staging() as folder:
            (self.root / version).rename(folder / version)

    def lock(self) -> FileLock:
        """One lock for all the processes that use this folder."""
        return FileLock(self.root / ".lock")


def _remove_if_abandoned(unfinished: Path) -> None:
    if time.time() - unfinished.stat().st_mtime <= ABANDONED_SECONDS:
        return
    if unfinished.is_dir():
        shutil.rmtree(unfinished)
    else:
        unfinished.unlink()
