"""Commands that keep a model fresh, and manage its versions."""

import signal
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from fmrec.cli import options, settings
from fmrec.errors import FmrecError

if TYPE_CHECKING:
    from fmrec.store.models import ModelStore
    from fmrec.store.pointers import Pointer


@click.command()
@click.argument("data", required=False)
@click.option(
    "--schedule",
    default="off",
    metavar="CRON",
    help='Keep running, and retrain at these times: "0 3 * * *".',
)
@click.option(
    "--idle-if-off",
    is_flag=True,
    help="With --schedule off, wait and never retrain: for a container that is restarted.",
)
@options.keep
@click.option(
    "--force",
    is_flag=True,
    help="Train even if nothing changed, and publish even if it seems worse.",
)
@settings.option(
    "--fresh", "Validate and train from nothing, even if little has changed.", is_flag=True
)
@options.stores
@options.reading
@options.fitting
def retrain(
    data: str | None,
    schedule: str,
    idle_if_off: bool,
    keep: int,
    force: bool,
    fresh: bool,
    models: str,
    database: str,
    **given: Any,
) -> None:
    """Retrain on the source and the stored ratings.

    DATA and the options default to the live model's. The exit code is 0 if it published or had
    nothing to do, 1 if it failed, 3 if the new model was refused, and 4 if another retrain is
    running.
    """
    if schedule != "off" or idle_if_off:
        _retrain_on_schedule(schedule, _store(models), database, data, force)
        return
    from fmrec.store.event_log import EventLog
    from fmrec.trainer.retrain import job

    keywords = options.for_training(given)
    result = job.run(_store(models), EventLog(database), data, keywords, keep, force, fresh)
    exit_code = result.exit_code
    click.echo(f"{result.outcome}: {result.reason}", err=exit_code != 0)
    sys.exit(exit_code)


def _retrain_on_schedule(
    cron: str, store: "ModelStore", database: str, data: str | None, force: bool
) -> None:
    """Until SIGTERM. Each retrain is this command again, in a process of its own."""
    from fmrec.store.event_log import EventLog
    from fmrec.trainer.retrain.early import EarlyRetrains
    from fmrec.trainer.retrain.schedule import Schedule

    # These two have no environment variable to travel in.
    arguments = []
    if data:
        arguments.append(data)
    if force:
        arguments.append("--force")
    early = EarlyRetrains(store, EventLog(database))
    schedule = Schedule(cron, store, arguments, settings.as_environment(), early)
    signal.signal(signal.SIGTERM, lambda *_: schedule.stopping.set())
    schedule.run()


@click.command("copy-database")
@click.argument("source")
@options.database
def copy_database(source: str, database: str) -> None:
    """Copy the stored ratings in SOURCE, such as a SQLite file, into --database.

    Stop the service first. SOURCE keeps its data, and is migrated if its format is an older one.
    """
    from fmrec.store.event_log import EventLog

    with closing(EventLog(source)) as old, closing(EventLog(database)) as new:
        if old.file and not old.file.is_file():
            raise FmrecError(f"{old.file} does not exist")
        count = new.database.copy_from(old.database)
        click.echo(f"Copied {count:,} ratings and other changes")


@click.group("models")
def versions() -> None:
    """List model versions, and choose the live one."""


def _store(models: str) -> "ModelStore":
    from fmrec.store.models import ModelStore

    return ModelStore(models)


@versions.command("list")
@options.models
def list_versions(models: str) -> None:
    """List the versions, newest first."""
    store = _store(models)
    pointer = store.live()
    click.echo(f"{'version':27}{'state':14}{'rows':>12}{'RMSE':>8}{'NDCG':>8}")
    for version, metadata in store.all_metadata().items():
        line = f"{version:27}{_state(version, pointer):14}"
        if metadata is None:
            click.echo(f"{line}  cannot be read")
            continue
        line += f"{metadata.data.rows:12,}"
        line += _cell(metadata.metrics.rmse if metadata.metrics else None)
        line += _cell(metadata.metrics.ndcg if metadata.metrics else None)
        if metadata.warm:
            line += "  (warm: metrics inherited)"
        click.echo(line)


def _state(version: str, pointer: "Pointer") -> str:
    if version == pointer.version:
        return "live, pinned" if pointer.pinned else "live"
    if version == pointer.previous:
        return "rollback"
    return ""


def _cell(metric: float | None) -> str:
    return f"{'-':>8}" if metric is None else f"{metric:8.4f}"


@versions.command()
@click.argument("version")
@options.models
def activate(version: str, models: str) -> None:
    """Make VERSION live, and pin it."""
    _store(models).activate(version)
    click.echo(f"{version} is live and pinned")


@versions.command()
@options.models
def rollback(models: str) -> None:
    """Go back to the version before, and pin it."""
    version = _store(models).rollback()
    click.echo(f"{version} is live and pinned")


@versions.command()
@options.models
def unpin(models: str) -> None:
    """Let retrains replace the live version again."""
    _store(models).unpin()
    click.echo("Retrains may replace the live version")


@click.command()
@click.argument("user")
@click.option("--from", "visitor", required=True, metavar="VISITOR", help="The visitor's id.")
@options.stores
def merge(user: str, visitor: str, models: str, database: str) -> None:
    """Move a visitor's history to USER. It cannot be undone."""
    from fmrec.recommender import Recommender

    Recommender.load(models, database=database).merge(user, visitor)
