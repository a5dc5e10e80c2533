"""What a data argument refers to. Light to import, so that `fmrec up` starts quickly."""

from os import PathLike
from pathlib import Path
from typing import Any

from fmrec.reading import download


def source_name(data: Any) -> str | None:
    """What to record, so that the same data can be found again. None for a frame."""
    if data is None:
        return "sample"
    if not isinstance(data, str | PathLike):
        return None
    return str(data) if edition(Path(data)) else str(Path(data).expanduser().resolve())


def edition(path: Path) -> str | None:
    """`ml-100k` and `ml-100k/u1.base` mean a download, unless such a folder is here."""
    first = path.parts[0] if path.parts else ""
    return first if first in download.SHA256 and not Path(first).exists() else None
