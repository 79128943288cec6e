"""Shuffled rows on the local engine, until their task runs: in memory while they are few, and otherwise on disk."""

import os
import tempfile
from dataclasses import dataclass, field
from math import isqrt
from threading import RLock
from typing import IO
from weakref import WeakValueDictionary, finalize

import pyarrow as pa

from arealink.engines.datasets import pack_whole, unpack
from arealink.files.storage import Folder

MEMORY_BYTES = 400 << 20


@dataclass
class _File:
    """It has no name, so it goes with the last piece that is in it, or with the process."""

    stream: IO[bytes]
    size: int = 0

    def __del__(self) -> None:
        self.stream.close()


@dataclass(frozen=True)
class Piece:
    """A table, or the file that has it from `start` on."""

    held: pa.Table | _File
    size: int
    start: int = 0


@dataclass
class Waiting:
    folder: Folder | None
    """Its disk takes the files, if it is local. Otherwise the system's temporary folder does."""
    _bytes: int = 0
    _files: WeakValueDictionary[tuple[str, int], _File] = field(default_factory=WeakValueDictionary)
    _lock: RLock = field(default_factory=RLock)

    def put(self, dataset: str, task: int, table: pa.Table, size: int) -> Piece:
        """`size` is about how many bytes the table has."""
        with self._lock:
            if self._bytes + size <= MEMORY_BYTES:
                self._bytes += size
                finalize(piece := Piece(table, size), self._release, size)  # several steps may take it before it goes
                return piece
        data = memoryview(pack_whole(table))
        place = self.folder if self.folder and self.folder.local else Folder(tempfile.gettempdir())
        with place.write_faults():
            with self._lock:
                # A file serves a few tasks in a row, so that the disk is freed as they run, and few are open at once.
                if (file := self._files.get(key := (dataset, isqrt(4 * task)))) is None:
                    file = self._files[key] = _File(tempfile.TemporaryFile(dir=place.create().uri))  # noqa: SIM115
                piece, file.size = Piece(file, len(data), file.size), file.size + len(data)
            while data:
                data = data[os.pwrite(file.stream.fileno(), data, piece.start + piece.size - len(data)) :]
        return piece

    def take(self, piece: Piece) -> pa.Table:
        if not isinstance(piece.held, _File):
            return piece.held
        data = pa.allocate_buffer(piece.size)
        rest = memoryview(data).cast("B")
        while rest:
            rest = rest[os.preadv(piece.held.stream.fileno(), [rest], piece.start + piece.size - len(rest)) :]
        return unpack(data)

    def _release(self, size: int) -> None:
        with self._lock:
            self._bytes -= size
