"""Folds run in worker processes, which must never outlive the command."""

import os
import signal
import subprocess
import sys
import time

import pytest

from srtool.search import in_processes
from srtool.search.settings import Control
from srtool.search.threads import standing_by

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

WAITING = """
import os
from srtool.cli.watching import watched
from srtool.search import in_processes

def work(_):
    os.write(1, b"started\\n")
    return watcher.control.interrupted.wait(60)

with watched(print) as watcher:
    print(list(in_processes(work, range(2), 2, watcher.control)))
"""


def test_results_come_in_order_from_other_processes_and_errors_come_back():
    results = list(in_processes(lambda item: (item, os.getpid()), range(5), 2, Control()))
    assert [item for item, _ in results] == list(range(5))
    assert os.getpid() not in [pid for _, pid in results]
    with pytest.raises(ZeroDivisionError):
        list(in_processes(lambda item: 1 / item, range(3), 2, Control()))


def test_workers_know_the_time_limit():
    control = Control(deadline=time.monotonic())
    reasons = in_processes(lambda _: control.stop_reason, range(2), 2, control)
    assert set(reasons) == {"the time limit was reached"}


def test_the_time_limit_leaves_out_what_is_off_the_clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    control = Control()
    control.start_clock(2)
    with control.off_the_clock():
        now[0] += 60
    assert control.stop_reason is None
    now[0] += 2
    assert control.stop_reason == "the time limit was reached"


@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGINT, "[True, True]\n"), (signal.SIGKILL, "")]
)
def test_no_worker_outlives_a_signal_to_the_command(number, said):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WAITING], **pipes) as command:
        assert [command.stdout.readline() for _ in range(2)] == ["started\n"] * 2
        command.send_signal(number)
        # The pipes close only when the workers, which share them, have ended too.
        assert command.communicate(timeout=30) == (said, "")


def prepared_in(_):
    return os.getpid(), os.environ.get("PREPARED")


def test_a_process_that_stands_by_prepares_once_and_ends_with_its_use():
    with standing_by(lambda: os.environ.update(PREPARED="yes"), 2) as elsewhere:
        ((pid, prepared),) = set(elsewhere(prepared_in, range(3)))
    assert (prepared, prepared_in(0)[1]) == ("yes", None)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
