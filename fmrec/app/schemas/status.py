"""The replies of the routes that say how the service is."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from fmrec.app.schemas.fields import Versioned


class Traffic(TypedDict):
    """What this server's workers have answered `since` it started.

    `errors` had a status of 500 or more. `fallbacks` are the lists that were not personal.
    """

    since: str
    requests: int
    errors: int
    lists: int
    fallbacks: int
    events: int


class ModelReply(Versioned):
    """`metrics` is null without validation. After a warm start, `warm` says whose they are.

    A `provisional` model was trained in seconds, and serves until the full one is ready.
    `pinned` is the version that is pinned, if any. No retrain trains while there is one.
    `experiment` names the one that is running. Until `database_read`, no user is known.
    """

    dataset: str
    is_sample: bool
    trained_at: str
    training_seconds: float
    provisional: bool
    data: dict[str, Any]
    settings: dict[str, Any]
    metrics: dict[str, Any] | None
    curves: dict[str, Any]
    warm: dict[str, Any] | None
    genres: list[str]
    attributes: dict[str, str]
    example: dict[str, str]
    pinned: str | None
    last_retrain: dict[str, str] | None
    next_retrain: str | None
    retraining: bool
    experiment: str | None
    traffic: Traffic
    problems: list[str]
    database_read: bool
    storage_up: bool


class Version(TypedDict):
    """A kept model. `rows` is how many events it was trained on."""

    version: str
    dataset: str
    trained_at: str
    rows: int
    metrics: dict[str, Any] | None
    warm: dict[str, Any] | None


class VersionsReply(TypedDict):
    """No retrain replaces a `pinned` live version. If it cannot be loaded, another is served."""

    live: str
    pinned: bool
    versions: list[Version]


class Health(TypedDict):
    """A probe's reply."""

    status: str
    model_version: NotRequired[str]
