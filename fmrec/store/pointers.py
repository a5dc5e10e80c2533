"""The file that says which model version is live."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from fmrec.store.storage import Storage

FILE = "live.json"


@dataclass(frozen=True)
class Pointer:
    """`previous` is where a rollback goes. While `pinned`, retrains leave `version` alone."""

    version: str
    previous: str | None = None
    pinned: bool = False


def parsed(content: bytes | None) -> Pointer | None:
    """None if the file is missing or damaged."""
    try:
        return msgspec.json.decode(content or b"", type=Pointer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def move(storage: Storage, change: Callable[[Pointer | None], Pointer]) -> Pointer:
    """Replace the pointer with no other move in between, and return the one that was written."""
    attempts: list[Pointer] = []

    def rewrite(content: bytes | None) -> bytes:
        attempts.append(change(parsed(content)))
        return msgspec.json.encode(attempts[-1])

    storage.update(FILE, rewrite)
    return attempts[-1]


def displaced(old: Pointer | None, version: str) -> str | None:
    """Where a rollback is to go once `version` is live: never to that version itself."""
    if old is None:
        return None
    return old.previous if old.version == version else old.version
