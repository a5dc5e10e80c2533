"""The service's settings and limits."""

from dataclasses import dataclass, field
from pathlib import Path

from fmrec.store import DEFAULT_DATABASE

MAX_BODY_BYTES = 4 << 20
MAX_BATCH = 10_000
MAX_N = 1000
MAX_OFFSET = 100_000
MAX_HISTORY = 5000
MAX_TEXT = 1000
MAX_LABELS = 100


@dataclass(frozen=True)
class Config:
    models: str = "models"
    database: str = DEFAULT_DATABASE
    api_key: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    cors_origins: tuple[str, ...] = ()
    access_log: bool = True
    # A folder that this server's workers share, and no one else.
    scratch: Path | None = None
