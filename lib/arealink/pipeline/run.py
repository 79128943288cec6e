"""The run folder: finished stages by fingerprint under work/, and the published results beside them."""

import dataclasses
import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import takewhile
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from arealink.errors import InputError
from arealink.files.lock import locked
from arealink.files.storage import Folder
from arealink.progress import log

FORMAT = 1
MARKER = "arealink.json"
SUMMARY = "summary.json"
RESULTS = (
    "pairs", "records", "patterns", "parameters.csv", "areas.csv", "groups.csv", "model.json", "model_areas.parquet",
    "aggregates.json", "evaluation.json", "report.html", "rescored",
)  # fmt: skip
_DONE, _BYTES, _MAKING = "done.json", "bytes", "making"
_PUBLISHING, _CLEARING = "publishing.json", "clearing"
"""Under work/: the draft is complete, and lists the stages to keep; and the earlier results have yet to go."""
T = TypeVar("T")


@dataclass
class Run:
    """A run folder that this process holds."""

    folder: Folder
    stages: dict[str, str] = field(default_factory=dict)
    """The folder under work/ of each stage so far."""
    makings: dict[str, str] = field(default_factory=dict)
    """What tells a stage from the same one made again, which may be cut into other parts."""
    seconds: dict[str, float] = field(default_factory=dict)

    def stage(self, name: str, depends_on: Any, kind: type[T], work: Callable[[Folder], T]) -> T:
        """What `work` makes in a folder of its own, unless that is there already.

        The folder is named for `depends_on`, our version and the very making of each stage before it, so a stale one
        is never found.
        """
        earlier = [self.makings[other] for other in takewhile(lambda other: other != name, self.stages)]
        state = json.dumps([depends_on, earlier, _version()], default=str)
        self.stages[name] = f"{name}-{hashlib.sha256(state.encode()).hexdigest()[:16]}"
        folder, start = self.folder / "work" / self.stages[name], time.perf_counter()
        if is_whole(folder):
            log.info("%s: already done", name)
        else:
            (self.folder / "work").remove(self.stages[name])
            made = {"result": _plain(work(folder.create()))}
            folder.write_bytes(_DONE, json.dumps(made | {_BYTES: folder.size(), _MAKING: uuid.uuid4().hex}).encode())
        saved = folder.read_json(_DONE)
        self.makings[name] = saved[_MAKING]
        self.seconds.setdefault(name, round(time.perf_counter() - start, 2))
        return _typed(saved["result"], kind, folder)  # type: ignore[no-any-return]

    def draft(self) -> Folder:
        """An empty folder in which to put results together."""
        (self.folder / "work").remove("draft")
        return (self.folder / "work" / "draft").create()

    def publish(self, draft: Folder) -> None:
        """Replace the results with the draft's. Once this has begun, the next run completes it if this one cannot."""
        work = self.folder / "work"
        work.write_bytes(_CLEARING, b"")
        work.write_json(_PUBLISHING, list(self.stages.values()) if draft.has(SUMMARY) else work.names())
        _complete_publishing(self.folder)


def _complete_publishing(folder: Folder) -> None:
    """Safe to repeat from any point. The summary goes first and comes last: it marks a finished run."""
    work = folder / "work"
    if not work.has(_PUBLISHING):
        return
    if work.has(_CLEARING):
        for name in (SUMMARY, *RESULTS):
            folder.remove(name)
        work.remove(_CLEARING)
    for name in sorted((work / "draft").names(), key=lambda name: name == SUMMARY):
        (work / "draft").move(name, folder)
    for name in set(work.names()) - {*work.read_json(_PUBLISHING), _PUBLISHING} | {"draft"}:
        if (work / name).has(_DONE):  # first, so that half a stage never passes for a whole one
            (work / name).remove(_DONE)
        work.remove(name)
    work.remove(_PUBLISHING)


def is_whole(stage: Folder) -> bool:
    """Whether a stage was finished, and has lost nothing since to a power cut, a partial copy or a tidying hand."""
    return stage.has(_DONE) and stage.read_json(_DONE)[_BYTES] == stage.size()


def read_stage(folder: Folder, kind: type[T]) -> T:
    return _typed(folder.read_json(_DONE)["result"], kind, folder)  # type: ignore[no-any-return]


def check_destination(folder: Folder) -> None:
    """Refuse a place that holds anything but a run of ours."""
    if folder.local and os.path.exists(folder.uri) and not os.path.isdir(folder.uri):
        raise InputError(f"{folder.uri} is a file. Give --out a new or empty folder")
    try:
        names = folder.names()
    except OSError as error:
        raise InputError(f"cannot use {folder.uri}: {error}. Check the path and your access to it") from None
    if MARKER in names:
        check_format(folder)
    elif names:
        raise InputError(f"{folder.uri} holds files that are not an arealink run. Give --out a new or empty folder")


def check_format(folder: Folder) -> None:
    try:
        found = folder.read_json(MARKER)["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder.uri} is not an arealink run: its {MARKER} is not ours. Use another folder") from None
    if found != FORMAT:
        raise InputError(f"{folder.uri} has run format {found}, and this arealink reads {FORMAT}. Upgrade arealink")


@contextmanager
def open_run(folder: Folder) -> Iterator[Run]:
    """Create or resume a run folder. Only one run may write it, and on a local disk only its owner may read it."""
    check_destination(folder)
    if folder.local and not folder.has(MARKER):  # an owner who later shares the folder has chosen to
        try:
            os.makedirs(folder.uri, 0o700, exist_ok=True)
            os.chmod(folder.uri, 0o700)
        except OSError as error:
            raise InputError(f"cannot write to {folder.uri}: {error.strerror}. Give --out another folder") from None
    try:
        if not folder.has(MARKER):
            folder.create().write_json(MARKER, {"format": FORMAT})
    except OSError as error:
        raise InputError(f"cannot write to {folder.uri}: {error}") from None
    with locked(folder):
        _complete_publishing(folder)
        yield Run(folder)


@cache
def _version() -> str:
    """A digest of the code behind the stages, which changes with every release and every edit."""

    def sources(place: Traversable) -> bytes:
        if place.is_dir():
            return b"".join(map(sources, sorted(place.iterdir(), key=lambda inner: inner.name)))
        return place.read_bytes() if place.name.endswith(".py") else b""

    parts = ("__init__.py", "files", "method", "pipeline", "spec")
    return hashlib.sha256(b"".join(sources(files("arealink") / part) for part in parts)).hexdigest()


def _plain(value: Any) -> Any:
    """Dataclasses, arrays and containers as JSON. A Folder is left out, so that a run can be moved."""
    if isinstance(value, Folder):
        return None
    if dataclasses.is_dataclass(value):
        return {item.name: _plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": value.shape, "values": value.ravel().tolist()}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _typed(value: Any, kind: Any, folder: Folder) -> Any:
    if kind is Folder:
        return folder
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _typed(value[name], hint, folder) for name, hint in get_type_hints(kind).items()})
    if get_origin(kind) is np.ndarray:
        return np.array(value["values"], value["dtype"]).reshape(value["shape"])
    if get_origin(kind) is list:
        return [_typed(item, get_args(kind)[0], folder) for item in value]
    return value
