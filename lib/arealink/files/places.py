"""From the paths of a source to the files that they stand for."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Literal
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as fs

from arealink.errors import InputError, StorageError
from arealink.files.lakehouse import check_above, check_below
from arealink.files.storage import MARKER, Folder, locate
from arealink.files.workbooks import only_member

Use = Literal["link", "init", "table"]
"""What a file is read for: records under a configuration, records for `init`, or a table such as labels or text."""

_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
# Hadoop's marker of a folder in an object store, and a configuration that is kept beside its files.
_NOT_DATA = ("_$folder$", ".toml")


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
    use: Use = "link"
    text: bytes | None = field(default=None, repr=False)
    """What to read in place of its own bytes. A workbook has at most a million rows, so its sheet is held."""

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(self.uri.rpartition(".")[2].lower())

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[pa.NativeFile]:
        """Its bytes, which are decompressed unless `seekable`."""
        system, path = locate(self.uri)
        try:
            if self.text is not None:
                yield pa.BufferReader(self.text)
            elif ending(self.uri) == "zip" and not seekable:
                yield only_member(system.open_input_file(path), self.name)
            else:
                yield system.open_input_file(path) if seekable else system.open_input_stream(path, self.compression)
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise StorageError(f"cannot read {self.name}: {error}. Check that it is whole and readable") from None

    def advice(self, when: str, setting: str, option: str | None = None) -> str:
        """A further sentence for an error: the configuration's `setting` or init's `option`, if this use has one."""
        if self.use == "link":
            return f". {when}, set {setting} under [left] or [right]"
        return f". {when}, give {option}" if self.use == "init" and option else ""


def ending(path: str) -> str:
    """The ending that tells a file's format: "csv" for people.CSV.gz."""
    base = re.sub(rf"\.({'|'.join(_COMPRESSIONS)})$", "", path.rstrip("/").rpartition("/")[2].lower())
    return base.rpartition(".")[2] if "." in base else ""


def find(path: str, use: Use = "link") -> list[Place]:
    """The file at `path`, the files of that folder, or those that a `*` in its last part matches, in order."""
    uri = Folder.at(path).uri
    system, root = locate(uri)
    try:
        info, (above, _, pattern) = system.get_file_info(root), uri.rpartition("/")
        if info.type == fs.FileType.File:
            places = [Place(path, uri, _stamp(uri, info), {}, use)]
        elif info.type == fs.FileType.Directory:
            places = _inside(path.rstrip("/"), uri, _listed(uri), use)
        else:
            places = _matching(path.rstrip("/").removesuffix(pattern), above, pattern, use) if "*" in pattern else []
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not places:
        cause = "the folder holds no files" if info.type == fs.FileType.Directory else "there is no such file or folder"
        raise InputError(f"cannot read {path}: {cause}. Check the path")
    if any(ending(place.uri) in ("parquet", "") for place in places):
        check_above(path, uri)
    return places


def _stamp(uri: str, info: fs.FileInfo) -> tuple[int | None, ...]:
    """`cp -p` and tar can give a changed file its old modification time, but not its old ctime."""
    return info.size, info.mtime_ns, os.stat(info.path).st_ctime_ns if Folder(uri).local else None


def _listed(uri: str) -> dict[str, fs.FileInfo]:
    return dict(Folder(uri).entries(recursive=True))


def _matching(name: str, uri: str, pattern: str, use: Use) -> list[Place]:
    places = []
    for inner, info in Folder(uri).entries(recursive=False):
        if not fnmatchcase(inner, pattern) or inner[0] in "._" or inner.endswith(_NOT_DATA):
            continue
        if info.is_file:
            places.append(Place(name + inner, f"{uri}/{inner}", _stamp(uri, info), {}, use))
        elif MARKER not in (listed := _listed(f"{uri}/{inner}")):
            places += _inside(name + inner, f"{uri}/{inner}", listed, use)
    return places


def _inside(name: str, uri: str, listed: dict[str, fs.FileInfo], use: Use) -> list[Place]:
    """The data files of a folder. A run folder within it holds our results, which are no part of the input."""
    check_below(name, listed)
    runs = tuple(inner.removesuffix(MARKER) for inner in listed if inner.endswith(f"/{MARKER}"))
    places = []
    for inner, info in listed.items():
        steps = inner.split("/")
        hidden = any(step.startswith(".") or (step.startswith("_") and "=" not in step) for step in steps)
        if info.is_file and not (hidden or inner.startswith(runs) or inner.endswith(_NOT_DATA)):
            places.append(Place(f"{name}/{inner}", f"{uri}/{inner}", _stamp(uri, info), _partition(inner), use))
    return places


def _partition(path: str) -> dict[str, str | None]:
    """The values of Hive's `column=value` folders, all as text, so that area=007 keeps its zeros."""
    keys = [unquote(step.partition("=")[0]) for step in path.split("/")[:-1] if "=" in step]
    if not keys:
        return {}
    import pyarrow.dataset as ds

    values = ds.get_partition_keys(ds.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string()))).parse(path))
    return {key: values.get(key) for key in keys}


def fingerprint(places: list[Place]) -> str:
    """A digest that changes whenever any of the files does."""
    return sha256(repr([(place.uri, place.stamp) for place in places]).encode()).hexdigest()
