"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from fmrec import __version__
from fmrec.app import reads, schemas, status
from fmrec.app.config import Config
from fmrec.app.gate import Gate
from fmrec.app.service import Service

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Problem, "description": "The request is at fault; `detail` says how"},
    503: {"model": schemas.Problem, "description": "No model is loaded yet, or the database is out of reach"},
}


def create_app(config: Config) -> FastAPI:
    service = Service(config)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.running():
            yield

    app = FastAPIOffline(
        title="fmrec",
        summary="Ratings and top-N lists from factorization machines",
        version=__version__,
        redoc_url=None,
        lifespan=lifespan,
        responses=_PROBLEMS,
        redirect_slashes=False,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.service = service
    for module in (reads, status):
        app.include_router(module.router)
    app.add_middleware(Gate, config=config)
    return app
