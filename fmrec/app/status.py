"""The routes that say how the service is."""

from typing import cast

from fastapi import APIRouter

from fmrec.app import schemas
from fmrec.app.lean import LeanRoute
from fmrec.app.reads import Service

router = APIRouter(route_class=LeanRoute, tags=["status"])


@router.get("/model")
def read_model(service: Service) -> schemas.ModelReply:
    """The live model's settings, data and validation metrics."""
    recommender = service.recommender()
    # The source holds paths on the training machine.
    report = {name: value for name, value in recommender.model.report.items() if name not in ("source", "example")}
    genres = recommender.model.items.genre_names.tolist()
    return cast(schemas.ModelReply, {"model_version": recommender.version, **report, "genres": genres})


@router.get("/health/live")
def live(service: Service) -> schemas.Health:
    """200 while the process runs."""
    return {"status": "live"}


@router.get("/health/ready")
def ready(service: Service) -> schemas.Health:
    """200 once a model is loaded; until then 503, saying what to run."""
    return {"status": "ready", "model_version": service.recommender().version}
