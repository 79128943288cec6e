"""One writer for a run folder, on any storage and across machines: a file that its holder keeps renewing."""

import os
import re
import socket
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from arealink.errors import InputError
from arealink.files.storage import Folder

LEASE_SECONDS = 60.0
_LEASE = re.compile(r"lease-([0-9a-f]{8})([0-9a-f]{8})[0-9a-f]{16}")
"""The holder's machine and process, and a random part."""


@contextmanager
def leased(folder: Folder) -> Iterator[None]:
    """Each run writes its lease before it looks for others, so of two that start at once, one at most goes on."""
    own, stop = f"lease-{_machine()}{os.getpid():08x}{uuid.uuid4().hex[:16]}", threading.Event()

    def renew() -> None:
        while not stop.wait(LEASE_SECONDS / 20):
            with suppress(OSError, InputError):
                folder.write_bytes(own, b"")

    folder.write_bytes(own, b"")
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        _outlast_others(folder, own)
        yield
    finally:
        stop.set()
        renewer.join()
        folder.remove(own)


def is_leased(folder: Folder) -> bool:
    """Whether a run that may still be alive holds the folder."""
    leases = ((name, info) for name, info in folder.entries(recursive=False) if _LEASE.fullmatch(name))
    return any(not _has_ended(name) and time.time() - info.mtime_ns / 1e9 < LEASE_SECONDS for name, info in leases)


def _outlast_others(folder: Folder, own: str) -> None:
    """Wait for the leases of killed runs to lapse. One that is renewed meanwhile belongs to a live run."""

    def leases() -> dict[str, int]:
        return {name: info.mtime_ns for name, info in folder.entries(recursive=False) if _LEASE.fullmatch(name)}

    seen = leases()
    now = seen.pop(own)  # the store's clock, which need not agree with ours
    newest = max((renewed for name, renewed in seen.items() if not _has_ended(name)), default=0)
    deadline = time.monotonic() + LEASE_SECONDS - (now - newest) / 1e9
    while seen and time.monotonic() < deadline:
        time.sleep(LEASE_SECONDS / 120)
        before, seen = seen, {name: renewed for name, renewed in leases().items() if name != own}
        if not seen.items() <= before.items():
            raise InputError(f"another run is writing to {folder.uri}. Wait for it, or use another --out")
    for name in seen:
        folder.remove(name)


def _machine() -> str:
    """Containers that share a host name still have their own process numbers, and so their own /proc."""
    processes = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{zlib.crc32(f'{socket.gethostname()} {processes}'.encode()):08x}"


def _has_ended(lease: str) -> bool:
    """Whether the holder was a process of this machine that is gone, so that there is no need to wait."""
    holder = _LEASE.fullmatch(lease)
    with suppress(PermissionError):
        try:
            if holder and holder[1] == _machine() and os.name == "posix":
                os.kill(int(holder[2], 16), 0)
        except ProcessLookupError:
            return True
    return False
