"""Settings from outside the command line, which a Python program beside the service shares with it."""

import os
import re
from pathlib import Path
from typing import Any

import tomlkit

from fmrec.errors import FmrecError

FILE = Path("fmrec.toml")


def read_toml(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise FmrecError(f"{path}: {error}") from error


def in_file() -> dict[str, Any]:
    written = read_toml(FILE).unwrap() if FILE.exists() else {}
    return {name.replace("-", "_"): value for name, value in written.items()}


def setting(name: str) -> str:
    """From FMREC_<NAME>, else fmrec.toml, else empty."""
    return str(os.environ.get(f"FMREC_{name.upper()}") or in_file().get(name) or "")


def user_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("fmrec")


def with_driver(url: str) -> str:
    """A PostgreSQL URL as SQLAlchemy needs it. Any other is left alone."""
    return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
