"""The time and peak memory of every feature through each interface, on two sizes of input.

A command's memory is its process's. A Python call's and a route's is that of the process so far.
The shop's rows use the same events as orders, with prices and stock, and a `--quick` model of them.
That stores no heads of rankings, so each of its lists scores the catalogue.
"""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from benchmarks import calls, interface_peers, interface_routes, scale, synthetic
from benchmarks.interface_peers import Peer
from benchmarks.measure import Row, command, faster, scratch, shown, training
from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.store.event_log import EventLog

# In millions of synthetic ratings.
_SMALL = 1
_LARGE = 5
_LINES_IN_AN_ORDER = 5
_SHOP = "Shop: "


def _libfm_flags(run: scale.Run, folder: Path) -> list[object]:
    """Writes the rows in libFM's format, with users in the even columns and items in the odd."""
    line = pl.format("{} {}:1 {}:1", "rating", 2 * pl.col("user_id"), 2 * pl.col("item_id") + 1)
    for part in ("train", "test"):
        lines = pl.read_csv(run.folder / f"{part}.csv").select(line)
        lines.write_csv(folder / part, include_header=False)
    return ["-task", "r", "-train", folder / "train", "-test", folder / "test"]


def _cost(*arguments: object) -> str:
    cost = command(*arguments)
    return shown(cost.seconds, cost.gigabytes)


def _commands(run: scale.Run, folder: Path) -> dict[str, str]:
    data = run.folder / "train.csv"
    test = run.folder / "test.csv"
    database = folder / "ratings.db"
    copy = folder / "models"
    models = ["--models", copy]
    stores = [*models, "--database", database]
    tuning = ["--trials", 2, "--folds", 2, "--iterations", 10]
    libfm = [*_libfm_flags(run, folder), "-dim", "1,1,8", "-iter", 10]
    costs = {
        "`fmrec train`": shown(run.seconds, run.gigabytes),
        "`fmrec inspect`": _cost("inspect", data),
        "`fmrec tune`, 2 trials, 2 folds, 10 sweeps": _cost("tune", data, *tuning),
        "`fmrec evaluate`": _cost("evaluate", test, *stores),
        "`fmrec predict`, all pairs": _cost("predict", data, *stores),
        "`fmrec recommend`, one user": _cost("recommend", 1, *stores),
        "`fmrec recommend --all`": _cost("recommend", "--all", *stores),
        "`fmrec libfm`, rank 8, 10 sweeps": _cost("libfm", *libfm),
        "`fmrec export`": _cost("export", folder / "fm.npz", *stores),
        "`fmrec models list`": _cost("models", "list", *models),
    }

    changes = [
        (Change("event", str(user), str(item), rating, time), None)
        for user, item, rating, time in pl.read_csv(test).rows()
    ]
    with closing(EventLog(database)) as event_log:
        event_log.append(Recommender.load(copy, database=None).dataset, changes)
    costs["`fmrec retrain`, 0.5% new ratings"] = _cost("retrain", *stores)
    costs["`fmrec datasets`"] = _cost("datasets", *stores)
    copying = ["copy-database", database, "--database", folder / "copy.db"]
    costs["`fmrec copy-database`, those ratings"] = _cost(*copying)
    return costs


def _train_a_shop(run: scale.Run, items: Path, folder: Path) -> str:
    """Gives the cost. Each user's events become orders, a few at a time."""
    place = pl.int_range(pl.len()).over("user_id")
    orders = pl.read_csv(run.folder / "train.csv").drop("rating")
    orders = orders.with_columns(
        order_id=pl.format("{}-{}", "user_id", place // _LINES_IN_AN_ORDER)
    )
    orders.write_csv(folder / "orders.csv")
    # Neither goes with an item's taste or its popularity.
    price = pl.col("item_id") * 37 % 101
    in_stock = pl.col("item_id") % 19 != 0
    products = pl.read_csv(items).with_columns(price=price, in_stock=in_stock)
    products.write_csv(folder / "products.csv")
    tables = [folder / "orders.csv", "--items", folder / "products.csv"]
    return shown(*training(folder / "models", *tables, "--quick"))


def _shop_commands(folder: Path) -> dict[str, str]:
    stores = ["--models", folder / "models", "--database", folder / "fmrec.db"]
    options = ["--filter", calls.FILTER, "--promote", calls.PROMOTE, "--fields", "price"]
    commands = {
        "`fmrec recommend`, filter, promote and fields": ["recommend", 1, *options],
        "`fmrec recommend --all --filter`": ["recommend", "--all", "--filter", calls.FILTER],
        "`fmrec similar`": ["similar", 7],
        "`fmrec similar --by together`": ["similar", 7, "--by", "together"],
        "`fmrec trending`": ["trending"],
        "`fmrec audience`": ["audience", 7],
        "`fmrec search`": ["search", 1234],
        "`fmrec merge`": ["merge", 1, "--from", 2],
    }
    return {name: _cost(*arguments, *stores) for name, arguments in commands.items()}


def _in_a_new_process(function: Callable[..., dict[str, str]], *arguments: Path) -> dict[str, str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measured(millions: int) -> tuple[dict[str, str], dict[str, Peer]]:
    """Our costs by the name of their row, and the peers'."""
    run = scale.default_run(millions)
    _, items = synthetic.sized(millions)
    with scratch() as folder:

        def with_models_of(trained: Path, name: str) -> Path:
            """Each interface has a copy of its own, since a write ties it to a database."""
            shutil.copytree(trained / "models", folder / name / "models")
            return folder / name

        served = with_models_of(run.folder, "routes")
        peers = interface_peers.measure(served, run.folder / "train.csv")
        costs = _commands(run, with_models_of(run.folder, "commands"))
        costs |= interface_routes.measure(interface_routes.of_ratings, served)
        costs |= _in_a_new_process(calls.asking, run.folder)
        costs |= _in_a_new_process(calls.training, run.folder, items)

        shop = {"`fmrec train --quick`": _train_a_shop(run, items, folder)}
        shop |= _shop_commands(with_models_of(folder, "shop-commands"))
        served = with_models_of(folder, "shop-routes")
        shop |= interface_routes.measure(interface_routes.of_a_shop, served)
        shop |= _in_a_new_process(calls.shop, with_models_of(folder, "shop-calls"))
    return costs | {_SHOP + name: cost for name, cost in shop.items()}, peers


def table() -> Iterator[Row]:
    """Each cell has the small input's figure, and then the large one's."""
    small, small_peers = _measured(_SMALL)
    large, large_peers = _measured(_LARGE)
    for name in small:
        small_peer = interface_peers.nearest(small_peers, name.removeprefix(_SHOP))
        large_peer = interface_peers.nearest(large_peers, name.removeprefix(_SHOP))
        beside = f"{small_peer.name}: {shown(small_peer.seconds)}; {shown(large_peer.seconds)}"
        yield Row(name, f"{small[name]}; {large[name]}", beside)


def bulk() -> Iterator[Row]:
    """Lists for every user, and predictions for very many pairs."""
    models = scale.default_run(_LARGE).folder / "models"
    with scratch() as folder:
        model = Recommender.load(models, database=None)
        theirs = interface_peers.implicit_lists(model, folder / "theirs.csv")
        all_lists = ["recommend", "--all", "--models", models]
        best = min(command(*all_lists, output=folder / "ours.csv") for _ in range(2))
    case = f"`fmrec recommend --all`, start-up included ({best.gigabytes:.2f} GB)"
    yield faster(case, best.seconds, "implicit, in process", theirs, times=1)
    for millions in (10, 32):
        pairs, _ = synthetic.sized(millions)
        cost = _cost("predict", pairs, "--models", models)
        yield Row(f"`fmrec predict`, {millions}M pairs", cost)


CASES = [table, bulk]
