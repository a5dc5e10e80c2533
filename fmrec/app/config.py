"""The service's settings and limits."""

from dataclasses import dataclass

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
