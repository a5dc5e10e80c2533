"""Training on a scheduler and worker processes gives what a local run gives."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from distributed import Client

from fmrec.store.models import ModelStore
from tests import planted
from tests.processes import fmrec, until
from tests.servers import free_ports

DASK = Path(sys.executable).with_name("dask")
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(NamedTuple):
    address: str
    client: Client
    scheduler: subprocess.Popen
    workers: dict[str, subprocess.Popen]  # by name


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, with ratings.csv in their folder."""
    planted.ratings().write_csv(tmp_path / "ratings.csv")
    (port,) = free_ports(1)
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            command = [DASK, *arguments, *ON_LOOPBACK]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", str(port))
        workers = {
            name: start("worker", address, "--no-nanny", "--nthreads", "1", "--name", name)
            for name in ("a", "b")
        }
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield Cluster(address, client, scheduler, workers)


def busy_addresses(cluster):
    return [address for address, tasks in cluster.client.processing().items() if tasks]


def losing_a_worker(cluster, *arguments, cwd):
    """Run a command on the cluster, and kill the first worker that is given a task."""
    by_address = cluster.client.scheduler_info()["workers"]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(fmrec, *arguments, "--scheduler", cluster.address, cwd=cwd)
        busy = until(lambda: busy_addresses(cluster))
        name = by_address[busy[0]]["name"]
        cluster.workers[name].kill()
        return run.result()


def arrays(models):
    """The live version's array files, by name."""
    folder = models / ModelStore(models).live().version
    return {file.name: file.read_bytes() for file in folder.glob("*.npy")}


def test_training_survives_a_lost_worker_and_equals_a_local_run(cluster, tmp_path):
    command = "train ratings.csv --chains 3 --factors 6 --iterations 30 --seed 4".split()
    remote = losing_a_worker(cluster, *command, "--models", "remote", cwd=tmp_path)
    local = fmrec(*command, "--models", "local", cwd=tmp_path)
    assert "On the cluster: 5 fits" in remote.stderr  # three chains, the ranking, the measuring
    assert "Rating FM" not in remote.stderr, "the one worker left still does the work"
    # The last line names the version.
    assert remote.stdout.splitlines()[:-1] == local.stdout.splitlines()[:-1]
    assert arrays(tmp_path / "local")
    assert arrays(tmp_path / "remote") == arrays(tmp_path / "local")

    diverging = "train ratings.csv --solver sgd --learning-rate 50 --only rating".split()
    failed = fmrec(*diverging, "--scheduler", cluster.address, cwd=tmp_path, ok=False)
    assert "lower the learning rate" in failed.stderr


def test_tuning_survives_a_lost_worker_and_equals_a_local_run(cluster, tmp_path):
    command = "tune ratings.csv --trials 3 --iterations 10".split()
    remote = losing_a_worker(cluster, *command, cwd=tmp_path)
    local = fmrec(*command, cwd=tmp_path)
    assert "factors" in local.stdout
    assert remote.stdout == local.stdout
    assert remote.stderr.splitlines()[-3:] == local.stderr.splitlines()[-3:], "the three trials"


def test_a_wrong_address_is_one_plain_message(tmp_path):
    planted.ratings().write_csv(tmp_path / "ratings.csv")
    address = "nonsense://127.0.0.1:1"
    done = fmrec("tune", "ratings.csv", "--scheduler", address, cwd=tmp_path, ok=False)
    assert f"no Dask scheduler answers at {address}" in done.stderr


def test_a_lost_scheduler_ends_the_run_with_a_message(cluster, tmp_path):
    command = ["tune", "ratings.csv", "--scheduler", cluster.address]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(fmrec, *command, cwd=tmp_path, ok=False)
        until(lambda: busy_addresses(cluster))
        cluster.client.close()
        cluster.scheduler.kill()
        assert run.result().stderr.endswith("was lost\n")
