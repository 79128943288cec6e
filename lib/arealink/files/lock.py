"""One writer for a folder."""

import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow.fs as fs

from arealink.errors import InputError
from arealink.files.storage import Folder, locate

LEASE_SECONDS = 60.0
_LEASE = re.compile(r"lease-[0-9a-f]{32}")


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
    """Hold an existing folder: by the system's lock where there is one, otherwise by a lease."""
    if folder.local:
        import fcntl

        handle = os.open(folder.uri, os.O_RDONLY)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another run is writing to {folder.uri}. Wait for it, or use another --out") from None
            except OSError:  # many network and FUSE mounts have no locks
                pass
            else:
                yield
                return
        finally:
            os.close(handle)
    with _leased(folder):
        yield


@contextmanager
def _leased(folder: Folder) -> Iterator[None]:
    """Write a file and keep it fresh. Each run writes before it looks, so of two at once, one at most goes on."""
    own, stop = f"lease-{uuid.uuid4().hex}", threading.Event()

    def renew() -> None:
        while not stop.wait(LEASE_SECONDS / 6):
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


def _outlast_others(folder: Folder, own: str) -> None:
    """Wait for the leases of killed runs to lapse. One that is renewed meanwhile belongs to a live run."""
    system, path = locate(folder.uri)

    def leases() -> dict[str, int]:
        infos = system.get_file_info(fs.FileSelector(path))
        return {info.base_name: info.mtime_ns for info in infos if _LEASE.fullmatch(info.base_name)}

    others = leases()
    now = others.pop(own)  # the store's clock, which need not agree with ours
    deadline = time.monotonic() + LEASE_SECONDS - (now - max(others.values(), default=0)) / 1e9
    while others and time.monotonic() < deadline:
        time.sleep(LEASE_SECONDS / 60)
        current = {name: stamp for name, stamp in leases().items() if name != own}
        if not current.items() <= others.items():
            raise InputError(f"another run is writing to {folder.uri}. Wait for it, or use another --out")
        others = current
    for name in others:
        folder.remove(name)
