"""Our own files: in a local folder, or under any URI that pyarrow or a running Spark session reaches."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as fs
import pyarrow.parquet as pq

from arealink.errors import InputError, StorageError

OBJECT_STORES = ("abfs", "abfss", "gcs", "gs", "s3", "s3a")
SCHEMES = (*OBJECT_STORES, "hdfs", "viewfs")
"""Those of pyarrow's file systems."""
MARKER = "arealink.json"
"""The file that makes a folder a run folder."""
other_file_systems: list[Callable[[str], Any]] = []
"""Asked before pyarrow. Each gives a file system for a URI, or None. An open Spark engine adds Hadoop's here."""
_LOCAL = fs.LocalFileSystem()
_UNFINISHED = re.compile(r"\..+\.[0-9a-f]{32}")
_PART = re.compile(
    r"(?:^|/)(?:\.?(?:[a-z_]+-)*part-(?:\d{5,}(?:-[-.\w]+)?|empty)|answers/\d+-\d+)\.(?:arrow|parquet)(?:\.crc)?$"
)
_FULL = "the disk that holds {} is full. Free some space and run again"
_DENIED = "cannot write to {}: permission denied. Choose another folder"
_FAULTS = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: "a file in {} is larger than this process may write. Raise the limit (ulimit -f) and run again",
    errno.EACCES: _DENIED,
    errno.EROFS: _DENIED,
    errno.ENOENT: "cannot write to {}: there is no such folder. On a cluster, choose one that every machine reaches",
}


@dataclass(frozen=True)
class Folder:
    """A folder whose files appear whole or not at all."""

    uri: str

    @classmethod
    def at(cls, place: str | os.PathLike[str]) -> "Folder":
        text = re.sub(r"^([a-z][a-z0-9]+):/(?!/)", r"\1:///", os.fspath(place))  # as Hadoop writes a URI with no host
        if re.search(r"\w://[^/@]*:[^/@]*@", text):
            raise InputError("a URI holds a password, which would be logged and saved. Give it in the environment")
        if re.search(r"\w://.*\?\w+=", text):
            cause = f"{text.partition('?')[0]} is followed by options"
            raise InputError(f"{cause}. Set them in the environment, such as AWS_ENDPOINT_URL and AWS_REGION")
        if text.startswith("file://"):
            text = unquote(text.removeprefix("file://"))
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    @classmethod
    def of_file(cls, path: str) -> tuple["Folder", str]:
        """A file's folder, and its name there."""
        place, _, name = cls.at(path).uri.rpartition("/")
        return cls(place or "/"), name

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.uri}/{name}")

    @property
    def local(self) -> bool:
        return "://" not in self.uri

    @property
    def on_object_store(self) -> bool:
        """An object store shows a file only once it is whole, has no folders to make, and may be unable to rename."""
        return self.uri.partition("://")[0] in OBJECT_STORES

    def create(self) -> "Folder":
        if not self.on_object_store:  # pyarrow would mark every folder above it, where a role may have no access
            system, path = locate(self.uri)
            with self.write_faults():
                system.create_dir(path)
        return self

    def names(self) -> list[str]:
        """What the folder holds, sorted, but for files that were never finished; nothing if it does not exist."""
        return [name for name, _ in self.entries(recursive=False) if not _UNFINISHED.fullmatch(name)]

    @property
    def parent(self) -> "Folder":
        return Folder(self.uri.rpartition("/")[0])

    def files(self, *, recursive: bool = True) -> dict[str, int]:
        """The size of each finished file, by its path from this folder; nothing if this is not a folder."""
        found = self.entries(recursive=recursive)
        return {path: info.size for path, info in found if info.is_file and not _UNFINISHED.fullmatch(info.base_name)}

    def entries(self, *, recursive: bool) -> list[tuple[str, fs.FileInfo]]:
        """Every file and folder within, by its path from this folder, sorted."""
        system, root = locate(self.uri)
        if system.get_file_info(root).type != fs.FileType.Directory:
            return []
        infos = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=recursive))
        return sorted(((info.path.removeprefix(root).lstrip("/"), info) for info in infos), key=lambda each: each[0])

    def has(self, name: str) -> bool:
        system, path = locate(f"{self.uri}/{name}")
        return bool(system.get_file_info(path).type != fs.FileType.NotFound)

    def stamp_of(self, name: str) -> tuple[int, int]:
        """A file's time of change and its size; zeros if it is not there."""
        system, path = locate(f"{self.uri}/{name}")
        info = system.get_file_info(path)
        return info.mtime_ns or 0, info.size or 0

    def remove(self, name: str) -> None:
        """Remove a file or, of a folder, what `remove_parts` does. Nothing removes a folder with all that it holds."""
        system, path = locate(f"{self.uri}/{name}")
        kind = system.get_file_info(path).type
        if kind == fs.FileType.Directory:
            (self / name).remove_parts()
        elif kind == fs.FileType.File:
            system.delete_file(path)

    def remove_parts(self, but: Collection[str] = ()) -> None:
        """Remove the parts of tables and our unfinished files, here and below, and the folders that are left empty.

        `but` are the paths of parts to keep.
        """
        system = locate(self.uri)[0]
        for path, info in reversed(self.entries(recursive=True)):
            if not info.is_file:
                (self / path).remove_if_empty()
            elif path not in but and (is_part(path) or _UNFINISHED.fullmatch(info.base_name)):
                system.delete_file(info.path)
        self.remove_if_empty()

    def remove_if_empty(self) -> None:
        system, path = locate(self.uri)
        if self.local:
            with suppress(OSError):
                os.rmdir(path)
        elif system.get_file_info(path).type == fs.FileType.Directory and not self.entries(recursive=False):
            system.delete_dir(path)

    def move(self, path: str, to: "Folder", name: str) -> None:
        """Move a file to another folder of the same file system. An object store copies it, at the store's end."""
        (system, source), target = locate(f"{self.uri}/{path}"), locate(f"{to.uri}/{name}")[1]
        try:
            system.move(source, target)
        except pa.ArrowNotImplementedError:  # Azure without a hierarchical namespace
            system.copy_file(source, target)
            system.delete_file(source)

    @contextmanager
    def reading(self, name: str, *, mapped: bool = False) -> Iterator[pa.NativeFile]:
        """A file that must exist. With `mapped`, a local one is read in place, without a copy."""
        system, path = locate(f"{self.uri}/{name}")
        try:
            with pa.memory_map(path) if mapped and self.local else system.open_input_file(path) as file:
                yield file
        except FileNotFoundError:
            raise StorageError(f"{self.uri}/{name} is missing. Run the linkage again") from None
        except pa.ArrowInvalid:
            raise self._damaged(name) from None
        except OSError as error:
            raise StorageError(f"cannot read {self.uri}/{name}: {error}") from None

    @contextmanager
    def writing(self, name: str, *, private: bool = False, streamed: bool = False) -> Iterator[pa.NativeFile]:
        """A file that appears once it is whole. If it is `private` and on a local disk, only its owner may read it.

        An object store is sent it at the end, unless it is too large to hold in memory and so is `streamed`.
        """
        system, path = locate(f"{self.uri}/{name}")
        if self.on_object_store and not streamed:
            yield (buffer := pa.BufferOutputStream())
            with self.write_faults(), system.open_output_stream(path, compression=None) as stream:
                stream.write(buffer.getvalue())
            return
        folder, slash, base = name.rpartition("/")
        hidden = f"{folder}{slash}.{base}.{uuid.uuid4().hex}"  # readers of a Parquet folder skip names with a dot
        unfinished = path.removesuffix(name) + hidden
        try:
            with self.write_faults():
                if private and self.local:
                    os.close(os.open(unfinished, os.O_CREAT, 0o600))
                with system.open_output_stream(unfinished, compression=None) as stream:
                    yield stream
                # A power cut could leave the name without the contents. Arrow files are most of what a job writes, and
                # only stages have them, whose sizes are checked before they are used again.
                if self.local and not name.endswith(".arrow"):
                    with open(unfinished, "r+b") as written:
                        os.fsync(written)
                self.move(hidden, self, name)
        except BaseException:
            with suppress(OSError):
                system.delete_file(unfinished)
            raise

    @contextmanager
    def write_faults(self) -> Iterator[None]:
        """Explain a failure to write here, such as a full disk."""
        try:
            yield
        except OSError as error:
            known = _FAULTS[error.errno].format(self.uri) if error.errno in _FAULTS else None
            raise StorageError(known or f"cannot write to {self.uri}: {error}") from None

    def write_bytes(self, name: str, data: bytes) -> None:
        with self.writing(name) as stream:
            stream.write(data)

    def write_json(self, name: str, value: Any) -> None:
        self.write_bytes(name, json_bytes(value))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(read_bytes(f"{self.uri}/{name}"))
        except ValueError:
            raise self._damaged(name) from None

    def write(self, name: str, table: pa.Table, row_group: int | None = None) -> None:
        """Write Parquet if `name` ends in .parquet, otherwise Arrow's own quicker format."""
        with self.writing(name) as stream:
            if name.endswith(".parquet"):
                write_parquet(table, stream, row_group)
            else:
                with pa.ipc.new_file(stream, table.schema) as writer:
                    writer.write_table(table.unify_dictionaries())

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        with self.reading(name, mapped=name.endswith(".arrow")) as file:
            if name.endswith(".parquet"):
                return pq.ParquetFile(file).read(columns)
            table = pa.ipc.open_file(file).read_all()
        return table if columns is None else table.select(columns)

    def _damaged(self, name: str) -> InputError:
        return StorageError(f"{self.uri}/{name} is damaged. Restore it from a copy, or remove it and link again")


def is_part(path: str) -> bool:
    """Whether a file is named as tasks name their parts of a table."""
    return bool(_PART.search(path))


def write_parquet(table: pa.Table, stream: Any, row_group: int | None = None) -> None:
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    pq.write_table(table, stream, row_group, use_dictionary=coded, store_schema=False, write_statistics=False)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


def read_bytes(place: str) -> bytes:
    """A whole small file."""
    system, path = locate(Folder.at(place).uri)
    try:
        with system.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())
    except OSError as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else str(error)
        raise InputError(f"cannot read {place}: {cause}") from None


def reachable(place: str) -> bool:
    """Whether pyarrow has a file system for it. Spark may have others."""
    folder = Folder.at(place)
    return folder.local or folder.uri.partition("://")[0] in SCHEMES


def locate(uri: str) -> tuple[fs.FileSystem, str]:
    if "://" not in uri:
        return _LOCAL, uri
    if other := next(filter(None, (connect(uri) for connect in other_file_systems)), None):
        return other, uri
    scheme, rest = uri.split("://", 1)
    if scheme not in SCHEMES:
        remedy = f"Give a local or mounted path, a URI of {', '.join(SCHEMES)}, or use a Spark that reaches it"
        raise InputError(f"cannot reach {uri}. {remedy}")
    host, _, path = rest.partition("/")
    system, root = _connect(f"{'s3' if scheme == 's3a' else scheme}://{host}/")
    return system, f"{root.rstrip('/')}/{path}"


@cache
def _connect(uri: str) -> tuple[fs.FileSystem, str]:
    try:
        system, root = fs.FileSystem.from_uri(uri)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot reach {uri}: {error}") from None
    return system, root
