"""The service's settings and limits."""

from dataclasses import dataclass, field

from fmrec.store import DEFAULT_DATABASE

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_BATCH = 10_000  # pairs, ratings or ids in one request
MAX_N = 1000
MAX_OFFSET = 100_000
MAX_HISTORY = 5000
MAX_TEXT = 1000  # characters
MAX_DESCRIPTION = 10_000  # characters, in an item's attribute
MAX_EMBEDDING = 4096  # numbers
MAX_LABELS = 100  # genres, attributes or context values


@dataclass(frozen=True)
class Config:
    """The settings of docs/configuration.md that the application itself acts on.

    `local_only` refuses other machines' requests while there is no key. `fmrec serve` turns it
    off, since it chooses the address to listen on and checks that instead.
    """

    models: str = "models"
    database: str = DEFAULT_DATABASE
    api_key: str | None = field(default=None, repr=False)
    local_only: bool = True
    allowed_hosts: tuple[str, ...] = ()
    cors_origins: tuple[str, ...] = ()
    access_log: bool = True
