"""A temporary folder for personal data, which goes however the process ends."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import Any

from arealink.files.storage import Folder

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_WATCH = """
import shutil, signal, sys
for number in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
sys.stdin.buffer.read()
for ending in ("", "-removed"):
    shutil.rmtree(sys.argv[1] + ending, ignore_errors=True)
"""
_owners: dict[str, int] = {}
"""Each folder that exists, and the process that made it. A forked child must leave its parent's alone."""


class Temporary:
    """A folder that only its owner can read. It goes on `remove()`, when nothing refers to it, or when Python ends.

    SIGTERM and SIGHUP end Python with no clean-up, so they are caught unless the program has its own use for them.
    SIGKILL cannot be caught, and only the main thread may set a handler. For those cases a small process waits on a
    pipe from this one, and removes the folder when the pipe closes.
    """

    def __init__(self) -> None:
        path = tempfile.mkdtemp(prefix="arealink-")
        self.folder, _owners[path] = Folder(path), os.getpid()
        _swap_handlers(signal.SIG_DFL, _remove_all_and_end)
        watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCH, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.remove = weakref.finalize(self, _release, path, watcher)


def _release(path: str, watcher: subprocess.Popen[bytes]) -> None:
    if _owners.get(path) == os.getpid():
        _remove(path)
        with watcher:
            watcher.kill()
        if not _owners:
            _swap_handlers(_remove_all_and_end, signal.SIG_DFL)


def _remove(path: str) -> None:
    """The folder is renamed first, so that tasks which are still running cannot add to it."""
    with suppress(OSError):
        os.rename(path, f"{path}-removed")
    for name in (f"{path}-removed", path):
        shutil.rmtree(name, ignore_errors=True)
    _owners.pop(path, None)


def _remove_all_and_end(number: int, _: Any) -> None:
    for path in [path for path, owner in _owners.items() if owner == os.getpid()]:
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process ignores a signal that it has no handler for


def _swap_handlers(old: Any, new: Any) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in (number for number in _SIGNALS if signal.getsignal(number) == old):
            signal.signal(number, new)
