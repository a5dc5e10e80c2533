import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pytest

from fmrec import FmrecError
from fmrec.store.models import ModelStore
from fmrec.trainer.retrain import schedule
from tests.compose import services
from tests.processes import environment, server, until

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def niceness_of_children(process):
    command = ["ps", "-o", "ni=", "--ppid", str(process.pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def handles_sigterm(process):
    command = ["ps", "-o", "caught=", "-p", str(process.pid)]
    return int(subprocess.check_output(command), 16) >> (signal.SIGTERM - 1) & 1


def test_up_retrains_on_its_schedule_in_a_low_priority_process(site):
    first = site.train().version
    low_priority = str(max(15, os.nice(0)))

    def retrained_model():
        model = api.get("/model").json()
        if model["model_version"] != first and model["last_retrain"]:
            return model
        return None

    with server("up", "--schedule", "*/2 * * * * *", cwd=site.folder) as api:
        api.post("/ratings", json={"user_id": "ada", "item_id": 1, "rating": 5})
        until(lambda: low_priority in niceness_of_children(api.process))
        model = until(retrained_model)
        assert model["data"]["stored"] == 1
        assert model["next_retrain"]
        assert 'fmrec_retrains_total{outcome="published"} 1.0' in api.get("/metrics").text
    assert site.store.retrains.status().next_retrain() is None


@contextmanager
def scheduler(store, expression):
    running = schedule.Schedule(expression, store, [], {})
    thread = threading.Thread(target=running.run)
    thread.start()
    try:
        yield
    finally:
        running.stopping.set()
        thread.join()


def test_the_next_retrain_is_the_earliest_of_the_running_schedulers(tmp_path):
    store = ModelStore(tmp_path)
    leap_day = "0 0 29 2 *"
    new_year = "0 0 1 1 *"
    times = {each: schedule.following(each, time.time()) for each in (leap_day, new_year)}
    sooner, later = sorted(times, key=times.get)

    def announced():
        moment = store.retrains.status().next_retrain()
        return moment and datetime.fromisoformat(moment).timestamp()

    with scheduler(store, later):
        until(lambda: announced() == times[later])
        with scheduler(store, sooner), scheduler(store, schedule.OFF):
            until(lambda: announced() == times[sooner])
        assert announced() == times[later]
    assert announced() is None


def test_a_killed_schedulers_promise_lapses(tmp_path, monkeypatch):
    store = ModelStore(tmp_path)
    with scheduler(store, "0 0 1 1 *"):
        status = store.retrains.status
        first = until(lambda: status().schedulers)
        left_behind = until(lambda: status().schedulers != first and status())  # It is renewed.
    assert left_behind.next_retrain()
    later = time.time() + 16
    monkeypatch.setattr(time, "time", lambda: later)
    assert left_behind.next_retrain() is None


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_to(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        yield set_to
    time.tzset()


@pytest.mark.parametrize(
    ("zone", "expression", "now", "expected"),
    [
        ("JST-9", "0 3 * * *", "2026-10-24T12:00+09:00", "2026-10-25T03:00+09:00"),
        ("Asia/Tokyo", "@weekly", "2026-10-20T12:00+09:00", "2026-10-25T00:00+09:00"),
        # The clocks go back from 03:00 to 02:00.
        (BERLIN, "30 2 * * *", "2026-10-24T12:00+02:00", "2026-10-25T02:30+02:00"),
        (BERLIN, "30 2 * * *", "2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"),
        (BERLIN, "30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
        (BERLIN, "*/5 * * * *", "2026-10-25T02:10+01:00", "2026-10-25T03:00+01:00"),
        # They go forward from 02:00 to 03:00.
        (BERLIN, "30 2 * * *", "2026-03-28T12:00+01:00", "2026-03-29T03:30+02:00"),
    ],
)
def test_each_local_time_comes_once_and_in_the_future(set_zone, zone, expression, now, expected):
    set_zone(zone)
    due = schedule.following(expression, datetime.fromisoformat(now).timestamp())
    assert due == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize("expression", ["nightly", "0 0 31 2 *"])
def test_a_schedule_with_no_next_time_is_refused(expression):
    with pytest.raises(FmrecError, match="no cron expression"):
        schedule.following(expression, time.time())


def test_composes_retrain_service_idles_while_the_schedule_is_off(site):
    compose = services(FMREC_SCHEDULE="off")
    assert {service["restart"] for service in compose.values()} == {"unless-stopped"}
    site.store.storage.prepare()

    command = [sys.executable, "-m", "fmrec", *compose["retrain"]["command"]]
    with subprocess.Popen(command, cwd=site.folder, env=environment()) as process:
        try:
            until(lambda: handles_sigterm(process))
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            assert niceness_of_children(process) == []
        finally:
            process.terminate()
    assert process.returncode == 0
