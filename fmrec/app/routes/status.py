"""The routes that say how the service is."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from fmrec.app.dependencies import RunningService, SyncedRecommender
from fmrec.app.schemas.status import Health, ModelReply, Version, VersionsReply
from fmrec.app.service import Service
from fmrec.errors import FmrecError, Unavailable
from fmrec.model.metadata import as_json
from fmrec.reading.addresses import SAMPLE

_RETRAIN_OUTCOMES = ("published", "unchanged", "pinned", "refused", "failed")

router = APIRouter(tags=["status"])


@router.get("/model")
def read_model(service: RunningService, recommender: SyncedRecommender) -> ModelReply:
    """The live model's settings, data and validation metrics, and how retraining is going."""
    # Not the whole metadata, which holds paths on the training machine.
    metadata = recommender.model.metadata
    retrains = service.retrain_status()
    running = recommender.state.running
    attribute_types = recommender.catalogue.schema.types
    return {
        "model_version": recommender.version,
        "dataset": metadata.dataset,
        "is_sample": metadata.source.data == SAMPLE,
        "trained_at": metadata.trained_at,
        "training_seconds": metadata.training_seconds,
        "provisional": metadata.provisional,
        "data": as_json(metadata.data),
        "settings": as_json(metadata.settings),
        "metrics": as_json(metadata.metrics),
        "curves": as_json(metadata.curves),
        "warm": as_json(metadata.warm),
        "genres": recommender.model.items.genre_names.tolist(),
        "attributes": {name: each.kind for name, each in attribute_types.items()},
        "example": recommender.example(),
        "pinned": _pinned_version(service),
        "last_retrain": _in_the_past_tense(retrains.last_retrain),
        "next_retrain": retrains.next_retrain(),
        "retraining": retrains.is_retraining(),
        "experiment": running.experiment.name if running else None,
        "traffic": service.metrics.traffic(),
        "problems": list(service.problems.values()),
        "database_read": recommender.state.synced,
        "storage_up": "storage" not in service.problems,
    }


def _pinned_version(service: Service) -> str | None:
    if "storage" not in service.problems:
        with suppress(FmrecError, OSError):  # `problems` is about to say so.
            pointer = service.store.live()
            return pointer.version if pointer.pinned else None
    return None


def _in_the_past_tense(retrain: dict[str, str] | None) -> dict[str, str] | None:
    """Its reason was written as it ended, and a rollback or an unpinning may have followed."""
    if retrain is None:
        return None
    reason = (
        retrain["reason"].replace(" is live", " went live").replace(" is pinned", " was pinned")
    )
    return retrain | {"reason": reason}


@router.get("/models")
def list_models(service: RunningService) -> VersionsReply:
    """The versions that are kept, newest first."""
    try:
        pointer = service.store.live()
        kept = service.store.all_metadata()
    except OSError as error:
        raise Unavailable(str(error)) from error
    versions = [
        Version(
            version=version,
            dataset=metadata.dataset,
            trained_at=metadata.trained_at,
            rows=metadata.data.rows,
            metrics=as_json(metadata.metrics),
            warm=as_json(metadata.warm),
        )
        for version, metadata in kept.items()
        if metadata is not None
    ]
    return {"live": pointer.version, "pinned": pointer.pinned, "versions": versions}


# The probes are async so that they never queue for a thread behind heavy requests.
@router.get("/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """200 while the process runs."""
    return {"status": "live"}


@router.get("/health/ready", openapi_extra={"security": []})
async def ready(service: RunningService) -> Health:
    """200 once a model is loaded. Until then, or on the wrong database, 503 with what to do."""
    return {"status": "ready", "model_version": service.recommender().version}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(service: RunningService) -> Response:
    """For Prometheus, summed over all workers."""
    page = service.metrics.exposition(_present_state(service))
    return Response(page, media_type=CONTENT_TYPE_LATEST)


def _present_state(service: Service) -> Iterator[Metric]:
    """What is the same for every worker is read when asked, not counted."""
    current = service.current
    is_ready = current is not None and not service.refusal()
    yield _flag("fmrec_ready", "1 if a model is loaded, and the database is its own", is_ready)
    database_is_up = "database" not in service.problems
    yield _flag("fmrec_database_up", "0 if the last read failed", database_is_up)
    storage_is_up = "storage" not in service.problems
    yield _flag("fmrec_storage_up", "0 if the bucket is out of reach", storage_is_up)

    if current is not None:
        age = datetime.now(UTC) - datetime.fromisoformat(current.model.metadata.trained_at)
        yield GaugeMetricFamily(
            "fmrec_model_age_seconds", "Since the live model was trained", age.total_seconds()
        )

    retrains = CounterMetricFamily("fmrec_retrains", "Retrains by outcome", labels=["outcome"])
    counts = service.retrain_status().outcomes
    for outcome in _RETRAIN_OUTCOMES:
        retrains.add_metric([outcome], counts.get(outcome, 0))
    yield retrains


def _flag(name: str, meaning: str, is_true: bool) -> Metric:
    return GaugeMetricFamily(name, meaning, 1 if is_true else 0)
