import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from fmrec.solvers.threads import worker_pool


def test_nested_tasks_all_run_and_never_on_more_threads_than_allowed():
    ran_on = []

    def task():
        time.sleep(0.001)
        ran_on.append(threading.get_ident())

    def job():
        with worker_pool(8) as inner:
            for _ in range(20):
                inner.run([task] * 3)

    with worker_pool(2) as outer:
        outer.delegate([job] * 3)
    assert len(ran_on) == 180
    assert len(set(ran_on)) == 2


in_either_order = pytest.mark.parametrize("ordered", [list, reversed])


@in_either_order
def test_a_thread_whose_job_is_done_helps_with_the_other(ordered):
    meeting = threading.Barrier(2, timeout=30)

    def needs_two_threads():
        pool.run([meeting.wait, meeting.wait])

    def ends_at_once():
        pass

    with worker_pool(2) as pool:
        pool.delegate(list(ordered([needs_two_threads, ends_at_once])))
    assert not meeting.broken


@in_either_order
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_in_one_job_ends_the_other(error, ordered):
    def fail():
        time.sleep(0.02)
        raise error

    def endless():
        while True:
            pool.run([lambda: time.sleep(0.001)])

    with pytest.raises(error), worker_pool(2) as pool:
        pool.delegate(list(ordered([fail, endless])))


ENDLESS_JOB = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars
from fmrec.solvers.threads import worker_pool

def endless():
    time.sleep(0.2)
    print(flush=True)
    while True:
        pool.run([lambda: time.sleep(0.001)])

with worker_pool(1) as pool:
    pool.delegate([endless])
"""


def test_ctrl_c_stops_a_job_on_one_thread():
    command = [sys.executable, "-c", ENDLESS_JOB]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == -signal.SIGINT
        finally:
            process.kill()


def test_helpers_share_the_callers_pool_and_error_state():
    found = []

    def look():
        with worker_pool(None) as own:
            found.append((own, np.geterr()["over"]))

    with worker_pool(2) as pool, np.errstate(over="ignore"):
        pool.delegate([look])
    assert found == [(pool, "ignore")]


def test_gathered_results_are_in_the_order_of_their_tasks():
    second_is_done = threading.Event()
    with worker_pool(2) as pool:
        assert pool.gather(lambda: second_is_done.wait(10), second_is_done.set) == [True, None]
