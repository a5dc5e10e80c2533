"""Commands that run the service."""

import shlex
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from fmrec.cli import options, output, settings, training
from fmrec.errors import FmrecError

if TYPE_CHECKING:
    from fmrec.app.config import Config
    from fmrec.store.models import ModelStore
    from fmrec.trainer.retrain.schedule import Schedule

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@click.command()
@options.stores
@options.server
def serve(**given: Any) -> None:
    """Serve the live model over HTTP, and take up each new one."""
    from fmrec.app import server

    config = service_config(given, local_only=False)
    bound = _bind(given)
    bound.listen()
    click.echo(f"Listening on {_address(bound)}", err=True)
    server.run(config, bound, given["workers"])


@click.command()
@options.data
@options.stores
@options.server
@settings.option("--schedule", "When to retrain, or off.", default="0 3 * * *", metavar="CRON")
@settings.option("--empty", "Start with no data: everything arrives over HTTP.", is_flag=True)
@options.keep
@options.reading
@options.fitting
def up(data: str | None, schedule: str, empty: bool, **given: Any) -> None:
    """Train if need be, serve, and retrain on a schedule.

    It trains when there is no model, or DATA is not what the live model was trained on. The first
    model is a provisional one, which serves until the full one is ready.
    """
    from fmrec.app import server
    from fmrec.model.metadata import EMPTY
    from fmrec.store.event_log import EventLog
    from fmrec.store.models import ModelStore
    from fmrec.trainer.retrain.early import EarlyRetrains
    from fmrec.trainer.retrain.schedule import Schedule

    # Whatever can be refused is refused before the training.
    if empty and data:
        raise FmrecError("--empty takes no DATA")
    config = service_config(given, local_only=False)
    bound = _bind(given)
    store = ModelStore(config.models)
    retrains = None
    if schedule != "off":
        early = EarlyRetrains(store, EventLog(config.database))
        retrains = Schedule(schedule, store, [], settings.as_environment(), early)

    if empty and _has_no_data_of_its_own(store):
        data = EMPTY
    will_retrain = retrains is not None
    if training.is_needed(store, data, given, will_retrain):
        provisional = will_retrain and _takes_long(data, given) and _has_no_data_of_its_own(store)
        training.run(data, config.models, config.database, given, err=True, provisional=provisional)
    bound.listen()
    click.echo(_welcome(_address(bound), config))
    with ExitStack() as stack:
        if retrains is not None:
            stack.enter_context(_in_background(retrains))
        server.run(config, bound, given["workers"])


def _takes_long(data: str | None, given: Mapping[str, Any]) -> bool:
    """Whether a full training is asked for, which is worth a provisional model meanwhile."""
    from fmrec.model.metadata import EMPTY

    chosen = options.for_training(given)
    return data != EMPTY and not chosen.get("quick") and chosen.get("validate") is not False


def _has_no_data_of_its_own(store: "ModelStore") -> bool:
    """Neither `--empty` nor a provisional model ever replaces a model of a user's own source."""
    from fmrec.reading.addresses import SAMPLE

    try:
        pointer = store.pointer()
        return pointer is None or store.metadata(pointer.version).source.data == SAMPLE
    except (FmrecError, ConnectionError):
        return False


def service_config(given: Mapping[str, Any], local_only: bool) -> "Config":
    """From the values of `options.stores` and `options.server`. An unusable database is refused."""
    from fmrec.app.config import Config
    from fmrec.store.event_log import EventLog

    with closing(EventLog(given["database"])) as event_log:
        event_log.check()
    return Config(
        models=given["models"],
        database=given["database"],
        api_key=given["api_key"] or None,
        local_only=local_only,
        allowed_hosts=given["allowed_hosts"] or (),
        cors_origins=given["cors_origins"] or (),
        access_log=not given["no_access_log"],
    )


def _bind(given: Mapping[str, Any]) -> socket.socket:
    from fmrec.app import server

    beyond_loopback = given["allow_open"] or bool(given["api_key"])
    return server.bind(given["host"], given["port"], beyond_loopback)


@contextmanager
def _in_background(retrains: "Schedule") -> Iterator[None]:
    thread = threading.Thread(target=retrains.run)
    thread.start()
    try:
        yield
    finally:
        retrains.stopping.set()
        thread.join()


def _address(bound: socket.socket) -> str:
    """A URL that reaches the socket from this machine."""
    host, port = bound.getsockname()[:2]
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _welcome(address: str, config: "Config") -> str:
    """The address, and two requests to try. Their ids are made up: this goes to logs."""
    body = output.json_text({"user_id": "1", "item_id": "1"}, indent=0)
    commands = [
        ["curl", f"{address}/recommend/1?n=5"],
        ["curl", f"{address}/predict", "-H", "Content-Type: application/json", "-d", body],
    ]
    key_header = ' -H "X-API-Key: $FMREC_API_KEY"' if config.api_key else ""
    lines = [f"Listening on {address}. Open that in a browser, or try:"]
    lines += [f"  {shlex.join(command)}{key_header}" for command in commands]
    return "\n".join(lines)
