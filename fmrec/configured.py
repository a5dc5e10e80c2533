"""Settings from the environment and fmrec.toml, which the command and the library share."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fmrec.errors import FmrecError

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

FILE = Path("fmrec.toml")


def read_toml(path: Path) -> "TOMLDocument":
    """A document that keeps its comments when it is written back."""
    import tomlkit  # Most commands run with no such file, and start sooner without it.

    try:
        return tomlkit.parse(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise FmrecError(f"{path}: {error}") from error


def in_file() -> dict[str, Any]:
    """The working folder's settings, with each name spelt with underscores."""
    if not FILE.exists():
        return {}
    written = read_toml(FILE).unwrap()
    return {name.replace("-", "_"): value for name, value in written.items()}


def variable(name: str) -> str:
    """The environment variable of a setting: FMREC_API_KEY for api_key."""
    return f"FMREC_{name.upper()}"


def setting(name: str) -> str:
    """From FMREC_<NAME>, else fmrec.toml, else empty."""
    return str(os.environ.get(variable(name)) or in_file().get(name) or "")


def user_cache() -> Path:
    """Our folder in the place where this platform keeps caches."""
    import platformdirs

    return platformdirs.user_cache_path("fmrec")


def with_driver(url: str) -> str:
    """A PostgreSQL URL as SQLAlchemy needs it. Any other is left alone."""
    return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
