"""Commands that run the service."""

import json
import shlex
import socket
from typing import Any
from urllib.parse import quote

import click

from fmrec.cli import settings, training

_server = settings.together(
    settings.models,
    settings.option("--host", "The address to listen on.", default="127.0.0.1"),
    settings.option("--port", "0 picks a free one.", default=8000, type=click.IntRange(0, 65535)),
    settings.option("--workers", "Server processes.", default=1, type=click.IntRange(1)),
)


@click.command()
@_server
def serve(host: str, port: int, workers: int, **given: Any) -> None:
    """Serve the live model over HTTP, and take up each new one."""
    from fmrec.app import server
    from fmrec.app.config import Config

    bound = server.listen(host, port)
    click.echo(f"Listening on {_address(bound)}", err=True)
    server.run(Config(**given), bound, workers)


@click.command()
@settings.data
@_server
@settings.reading
@settings.fitting
def up(data: str | None, models: str, host: str, port: int, workers: int, **given: Any) -> None:
    """Train if need be, then serve.

    It trains when there is no model, or DATA is not what the live model was trained on.
    """
    from fmrec.app import server
    from fmrec.app.config import Config
    from fmrec.store.models import ModelStore

    bound, store = server.listen(host, port), ModelStore(models)
    if store.pointer() is None or (data and not _is_source(data, store.report(store.live()))):
        from fmrec.trainer import pipeline

        training.report_training(pipeline.train(data, models, **settings.training_options(given)), err=True)
    click.echo(_welcome(_address(bound), store.report(store.live())["example"]))
    server.run(Config(models), bound, workers)


def _is_source(data: str, report: dict[str, Any]) -> bool:
    from fmrec.reading import naming

    return bool(naming.source_name(data) == report["source"]["data"])


def _address(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _welcome(address: str, example: dict[str, str]) -> str:
    listing = f"{address}/recommend/{quote(example['user_id'], safe='')}?n=5"
    predicting = [f"{address}/predict", "-H", "Content-Type: application/json", "-d", json.dumps(example)]
    return f"Listening on {address}. Try:\n  {shlex.join(['curl', listing])}\n  {shlex.join(['curl', *predicting])}"
