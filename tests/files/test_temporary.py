"""A run in a temporary folder leaves no records behind, however it ends."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pipeline.runs import ROOT

# Each program stops once the records are on the disk.
PAUSE = """
import sys, threading, time, arealink.api.linking
from arealink.cli import main

def pause(*_):
    print("read", flush=True)
    for _ in range(600):  # Python misses a signal that comes just as a call starts to wait, until the call returns
        time.sleep(0.1)

def through_the_api():
    with arealink.stages(None, None, sys.argv[1]) as stages:
        stages.blocks()

arealink.api.linking.preview = pause
"""
BLOCKS, API = 'main(["blocks", sys.argv[1]])', "through_the_api()"
THREAD = "thread = threading.Thread(target=through_the_api); thread.start(); thread.join()"


def stopped(program, number, folder):
    command = [sys.executable, "-c", PAUSE + program, ROOT / "tests/samples/sample.toml"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(folder)}, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"read\n" and list(folder.glob("*/work/read-*/values/*.arrow"))
        process.send_signal(number)
        return process.wait()


@pytest.mark.parametrize(
    ("program", "number"), [(BLOCKS, signal.SIGTERM), (BLOCKS, signal.SIGHUP), (API, signal.SIGTERM)]
)
def test_the_folder_is_gone_before_a_signal_ends_the_process(tmp_path, program, number):
    assert stopped(program, number, tmp_path) == -number
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("program", "number"), [(BLOCKS, signal.SIGKILL), (THREAD, signal.SIGTERM)])
def test_the_folder_goes_after_a_signal_that_cannot_be_caught(tmp_path, program, number):
    assert stopped(program, number, tmp_path) == -number
    for _ in range(600):
        if list(tmp_path.iterdir()):
            time.sleep(0.1)
    assert not list(tmp_path.iterdir())


def test_a_programs_own_handlers_are_left_as_they_were():
    script = """if True:
        from signal import SIG_DFL, SIG_IGN, SIGHUP, SIGTERM, getsignal, signal
        from arealink.files.temporary import Temporary
        signal(SIGHUP, SIG_IGN)
        temporary = Temporary()
        assert getsignal(SIGHUP) == SIG_IGN and getsignal(SIGTERM) != SIG_DFL
        temporary.remove()
        assert (getsignal(SIGHUP), getsignal(SIGTERM)) == (SIG_IGN, SIG_DFL)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_forked_child_that_is_stopped_leaves_its_parents_folder():
    script = """if True:
        import os, signal
        from arealink.files.temporary import Temporary
        temporary = Temporary()
        if not os.fork():
            signal.raise_signal(signal.SIGTERM)
        os.wait()
        assert os.path.isdir(temporary.folder.uri)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
