"""Model versions, and the small files beside them, in a local folder."""

import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from fmrec.model.model import Model
from fmrec.store import artifact
from fmrec.store.files import TEMPORARY, durable, rename

VERSION = re.compile(r"\d{8}-\d{9}-[0-9a-f]{6}")
ABANDONED_SECONDS = 3600


class Folder:
    """`Bucket` has the same methods. Both raise OSError when the storage fails."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def prepare(self) -> None:
        """Fail now, and not after training, if nothing can be kept here."""
        self.root.mkdir(parents=True, exist_ok=True)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A file that is replaced whole or not at all."""
        return durable(self.root / name)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        """No other update comes between the read and the write."""
        with self.lock(), self.writing(name) as file:
            file.write(change(self.read(name)))

    def versions(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.root.glob("*") if VERSION.fullmatch(path.name))

    def load(self, version: str) -> Model:
        return artifact.load(self.root / version)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder to write a version in, for `add`."""
        (folder := self.root / (TEMPORARY + secrets.token_hex(8))).mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, staged: Path, version: str) -> None:
        """It appears whole or not at all."""
        rename(staged, self.root / version)

    def remove(self, unwanted: Callable[[], set[str]]) -> None:
        """Those versions, and what crashed runs left."""
        with self.lock():
            for version in unwanted():
                self.discard(version)
        for path in self.root.glob(TEMPORARY + "*"):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def discard(self, version: str) -> None:
        with self.staging() as folder:
            (self.root / version).rename(folder / version)

    def lock(self) -> FileLock:
        return FileLock(self.root / ".lock")
