"""From the paths of a source to the files that they stand for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as fs

from arealink.errors import InputError
from arealink.files.storage import Folder, locate


@dataclass(frozen=True)
class Place:
    """One input file."""

    name: str
    """As the user would write it."""
    uri: str
    stamp: tuple[int | None, ...]
    """Its size and the times of its last change."""
    partition: dict[str, str | None]
    """The columns that the folders above it spell as `column=value`."""

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[pa.NativeFile]:
        """Its bytes, which are decompressed unless `seekable`."""
        system, path = locate(self.uri)
        try:
            yield system.open_input_file(path) if seekable else system.open_input_stream(path)
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error}. Check that it is whole and readable") from None


def ending(path: str) -> str:
    """The ending that tells a file's format: "csv" for people.CSV.gz."""
    base = re.sub(r"\.(gz|bz2|zst|lz4)$", "", path.rstrip("/").rpartition("/")[2].lower())
    return base.rpartition(".")[2] if "." in base else ""


def find(path: str) -> list[Place]:
    """The file at `path`, the files of that folder, or those that a `*` in its last part matches, in order."""
    uri = Folder.at(path).uri
    system, root = locate(uri)
    try:
        info = system.get_file_info(root)
        if info.type == fs.FileType.File:
            return [Place(path, uri, _stamp(uri, info), {})]
        if info.type == fs.FileType.Directory:
            return _inside(path.rstrip("/"), uri, root, system.get_file_info(fs.FileSelector(root, recursive=True)))
        above, _, pattern = uri.rpartition("/")
        names = [name for name in Folder(above).names() if fnmatchcase(name, pattern)] if "*" in pattern else []
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    places = [place for name in names if name[0] not in "._" for place in find(path.removesuffix(pattern) + name)]
    if not places:
        raise InputError(f"cannot read {path}: there is no such file or folder. Check the path")
    return places


def _stamp(uri: str, info: fs.FileInfo) -> tuple[int | None, ...]:
    """`cp -p` and tar can give a changed file its old modification time, but not its old ctime."""
    return info.size, info.mtime_ns, os.stat(info.path).st_ctime_ns if Folder(uri).local else None


def _inside(name: str, uri: str, root: str, infos: list[fs.FileInfo]) -> list[Place]:
    places = []
    for info in sorted(infos, key=lambda info: str(info.path)):
        inner = info.path.removeprefix(root).lstrip("/")
        steps = inner.split("/")
        if steps[0] == "_delta_log":  # its Parquet files include rows that have been deleted
            raise InputError(f'{name} is a Delta table. Set format = "delta" and use the Spark engine')
        hidden = any(step.startswith(".") or (step.startswith("_") and "=" not in step) for step in steps)
        if info.type == fs.FileType.File and not hidden:
            pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
            partition = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
            places.append(Place(f"{name}/{inner}", f"{uri}/{inner}", _stamp(uri, info), partition))
    if not places:
        raise InputError(f"the folder {name} holds no files. Check the path")
    return places
