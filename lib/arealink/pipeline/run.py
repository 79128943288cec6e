"""The run folder: finished stages by fingerprint under work/, and the published results beside them."""

import dataclasses
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from arealink.errors import InputError
from arealink.files.storage import Folder
from arealink.progress import log

FORMAT = 1
MARKER = "arealink.json"
SUMMARY = "summary.json"
RESULTS = (
    "pairs", "records", "patterns", "parameters.csv", "areas.csv", "groups.csv", "model.json", "model_areas.parquet",
    "aggregates.json", "evaluation.json", "report.html",
)  # fmt: skip
T = TypeVar("T")


@dataclass
class Run:
    """A run folder that this process holds."""

    folder: Folder
    stages: dict[str, str] = field(default_factory=dict)
    """The folder under work/ of each stage so far."""
    seconds: dict[str, float] = field(default_factory=dict)

    def stage(self, name: str, depends_on: Any, kind: type[T], work: Callable[[Folder], T]) -> T:
        """What `work` makes in a folder of its own, unless that is there already.

        The folder is named for `depends_on`, the stages before it and our version, so a stale one is never found.
        """
        earlier = [self.stages[other] for other in takewhile(lambda other: other != name, self.stages)]
        state = json.dumps([depends_on, earlier, _version()], default=str)
        self.stages[name] = f"{name}-{hashlib.sha256(state.encode()).hexdigest()[:16]}"
        folder, start = self.folder / "work" / self.stages[name], time.perf_counter()
        if folder.has("done.json"):
            log.info("%s: already done", name)
        else:
            (self.folder / "work").remove(self.stages[name])
            folder.write_bytes("done.json", json.dumps(_plain(work(folder.create()))).encode())
        result = read_stage(folder, kind)
        self.seconds.setdefault(name, round(time.perf_counter() - start, 2))
        return result

    def draft(self) -> Folder:
        """An empty folder in which to put results together."""
        (self.folder / "work").remove("draft")
        return (self.folder / "work" / "draft").create()

    def publish(self, draft: Folder) -> None:
        """Replace the results with the draft's. The summary goes first and comes last: it marks a finished run."""
        old = (self.folder / "work" / "replaced").create()
        for name in (SUMMARY, *RESULTS):
            old.remove(name)
            if self.folder.has(name):
                self.folder.move(name, old)
        finished = draft.has(SUMMARY)
        for name in sorted(draft.names(), key=lambda name: name == SUMMARY):
            draft.move(name, self.folder)
        for name in (self.folder / "work").names():
            if name in ("draft", "replaced") or (finished and name not in self.stages.values()):
                (self.folder / "work").remove(name)


def read_stage(folder: Folder, kind: type[T]) -> T:
    return _typed(folder.read_json("done.json"), kind, folder)  # type: ignore[no-any-return]


def check_destination(folder: Folder) -> None:
    """Refuse a place that holds anything but a run of ours."""
    if folder.local and os.path.exists(folder.uri) and not os.path.isdir(folder.uri):
        raise InputError(f"{folder.uri} is a file. Give --out a new or empty folder")
    if folder.has(MARKER):
        check_format(folder)
    elif [name for name in folder.names() if not name.startswith(f".{MARKER}")]:
        raise InputError(f"{folder.uri} holds files that are not an arealink run. Give --out a new or empty folder")


def check_format(folder: Folder) -> None:
    found = folder.read_json(MARKER).get("format")
    if found != FORMAT:
        raise InputError(f"{folder.uri} has run format {found}, and this arealink reads {FORMAT}. Upgrade arealink")


@contextmanager
def open_run(folder: Folder) -> Iterator[Run]:
    """Create or resume a run folder. On a local disk only its owner may read it, and only one run may write it."""
    check_destination(folder)
    with _locked(folder):
        if not folder.has(MARKER):
            folder.create().write_json(MARKER, {"format": FORMAT})
        yield Run(folder)


@contextmanager
def _locked(folder: Folder) -> Iterator[None]:
    if not folder.local:
        yield
        return
    import fcntl

    try:
        os.makedirs(folder.uri, 0o700, exist_ok=True)
        if not folder.has(MARKER):  # an owner who later shares the folder has chosen to
            os.chmod(folder.uri, 0o700)
        handle = os.open(folder.uri, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write to {folder.uri}: {error.strerror}. Give --out another folder") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {folder.uri}. Wait for it, or use another --out") from None
        yield
    finally:
        os.close(handle)


@cache
def _version() -> str:
    """A digest of the code behind the stages, which changes with every release and every edit."""
    package = Path(__file__).parent.parent
    sources = (
        path for part in ("files", "method", "pipeline", "spec") for path in sorted((package / part).rglob("*.py"))
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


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
