"""The folder of model versions, and the pointer that names the live one."""

import json
import re
import secrets
import shutil
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from fmrec.errors import FmrecError, Unavailable
from fmrec.model.model import Model
from fmrec.store import artifact
from fmrec.store.files import TEMPORARY, durable, rename

_VERSION = re.compile(r"\d{8}-\d{9}-[0-9a-f]{6}")


@dataclass(frozen=True)
class Pointer:
    version: str


class ModelStore:
    def __init__(self, root: str | PathLike[str]) -> None:
        self.root = Path(root)
        self._pointer = self.root / "live.json"

    def pointer(self) -> Pointer | None:
        try:
            return Pointer(**json.loads(self._pointer.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            raise FmrecError(f"{self._pointer} is damaged ({error})") from error

    def live(self) -> str:
        pointer = self.pointer()
        if pointer is None:
            raise Unavailable(f"there is no model in {self.root} yet: run `fmrec train`")
        return pointer.version

    def load(self, version: str) -> Model:
        return artifact.load(self._folder(version))

    def versions(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.root.glob("*") if _VERSION.fullmatch(path.name))

    def report(self, version: str) -> dict[str, Any]:
        return dict(artifact.describe(self._folder(version))["report"])

    def publish(self, model: Model) -> str:
        """Add a version and make it live. A reader sees the old one or the whole new one."""
        staging = self.root / (TEMPORARY + secrets.token_hex(8))
        staging.mkdir(parents=True)
        try:
            checksum = artifact.save(model, staging)
            # To the millisecond, so that names sort by age.
            version = f"{datetime.now(UTC):%Y%m%d-%H%M%S%f}"[:-3] + f"-{checksum[:6]}"
            rename(staging, self._folder(version))
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        with durable(self._pointer) as file:
            file.write(json.dumps(asdict(Pointer(version))).encode())
        return version

    def _folder(self, version: str) -> Path:
        if not _VERSION.fullmatch(str(version)):
            raise FmrecError(f"{version!r} is not the name of a model version")
        return self.root / version
