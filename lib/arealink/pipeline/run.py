"""The run folder: finished stages by fingerprint under work/, and the published results beside them."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import takewhile
from typing import Any, TypeVar

from arealink.errors import InputError
from arealink.files.lock import locked
from arealink.files.storage import COPY, MARKER, Folder
from arealink.pipeline.manifest import (
    RESULT_FOLDERS,
    RESULTS,
    SUMMARY,
    check_format,
    check_ours,
    draft_files,
    list_draft,
    read_manifest,
    remove_ours,
    write_manifest,
)
from arealink.pipeline.stage import finished_stage, make_stage, remove_stage, stage_result
from arealink.progress import log

_PUBLISHING, _CLEARING = "publishing.json", "clearing"
"""Under work/: the draft is complete, and lists the stages to keep; and the earlier results have yet to go."""
_STAGE = re.compile(r"[a-z_]+-[0-9a-f]{16}")
_INPUT = re.compile(r"input-(left|right)")
T = TypeVar("T")


@dataclass
class Run:
    """A run folder that this process holds."""

    folder: Folder
    stages: dict[str, str] = field(default_factory=dict)
    """The folder under work/ of each stage so far."""
    makings: dict[str, str] = field(default_factory=dict)
    """Each stage's `Done.making`."""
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
        done = finished_stage(folder)
        result = None if done is None else stage_result(done, kind, folder)
        if done is None or result is None:
            done = make_stage(folder, kind, work)
            result = stage_result(done, kind, folder)
            assert result is not None, f"the result of the stage {name} does not fit the annotations of {kind}"
        else:
            log.info("%s: already done", name)
        self.makings[name] = done.making
        self.seconds.setdefault(name, round(time.perf_counter() - start, 2))
        return result

    def input(self, side: str) -> Folder:
        """A folder for the copy of an input that is not files of its own, without any earlier copy."""
        folder = self.folder / "work" / f"input-{side}"
        _remove_input(folder)
        return folder

    def draft(self) -> Folder:
        """A folder with no results in it, in which to put them together."""
        remove_stage(self.folder / "work" / "draft")
        return (self.folder / "work" / "draft").create()

    def publish(self, draft: Folder) -> None:
        """Replace the results with the draft's. Once this has begun, the next run completes it if this one cannot."""
        work = self.folder / "work"
        check_ours(self.folder, RESULTS)
        work.write_bytes(_CLEARING, b"")
        work.write_json(_PUBLISHING, list(self.stages.values()) if draft.has(SUMMARY) else work.names())
        _complete_publishing(self.folder)


def _complete_publishing(folder: Folder) -> None:
    """Safe to repeat from any point. The summary goes first and comes last: it marks a finished run."""
    work, draft = folder / "work", folder / "work" / "draft"
    if not work.has(_PUBLISHING):
        return
    if work.has(_CLEARING):
        manifest = read_manifest(folder)
        remove_ours(folder, RESULTS)
        list_draft(folder, draft, manifest)
        work.remove(_CLEARING)
    else:
        check_ours(folder, RESULTS)
    for name in set(draft.names()) & set(RESULT_FOLDERS):  # a table with no rows may have no parts
        (folder / name).create()
    for path in sorted(draft_files(draft), key=lambda path: path == SUMMARY):
        draft.move(path, folder)
    remove_stage(draft)
    for name in set(work.names()) - set(work.read_json(_PUBLISHING)):
        if _STAGE.fullmatch(name):
            remove_stage(work / name)
        elif _INPUT.fullmatch(name):
            _remove_input(work / name)
    work.remove(_PUBLISHING)


def _remove_input(folder: Folder) -> None:
    for path in filter(COPY.fullmatch, folder.files()):
        folder.remove(path)
    folder.remove_parts()


def check_destination(folder: Folder) -> None:
    """Refuse a place that is not a run of ours, or where anyone else's file is in the way of the results."""
    if folder.local and os.path.exists(folder.uri) and not os.path.isdir(folder.uri):
        raise InputError(f"{folder.uri} is a file. Give --out a new or empty folder")
    try:
        names = folder.names()
    except OSError as error:
        raise InputError(f"cannot use {folder.uri}: {error}. Check the path and your access to it") from None
    if MARKER in names:
        check_ours(folder, RESULTS)
        if "work" in folder.files(recursive=False):
            raise InputError(f"{folder.uri}/work is a file, and is in the way. Move it out of the run folder")
    elif names:
        raise InputError(f"{folder.uri} holds files that are not an arealink run. Give --out a new or empty folder")


@contextmanager
def open_run(folder: Folder) -> Iterator[Run]:
    """Create or resume a run folder. Only one run may write it, and on a local disk only its owner may read it."""
    if folder.has(MARKER):
        check_format(folder)
    else:
        _create(folder)
    with locked(folder):
        _complete_publishing(folder)
        yield Run(folder)


def _create(folder: Folder) -> None:
    check_destination(folder)
    if folder.local:
        try:
            os.makedirs(folder.uri, 0o700, exist_ok=True)
            os.chmod(folder.uri, 0o700)
        except OSError as error:
            raise InputError(f"cannot write to {folder.uri}: {error.strerror}. Give --out another folder") from None
    try:
        write_manifest(folder.create(), {})
    except OSError as error:
        raise InputError(f"cannot write to {folder.uri}: {error}") from None


@cache
def _version() -> str:
    """A digest of the code behind the stages, which changes with every release and every edit."""

    def sources(place: Traversable) -> bytes:
        if place.is_dir():
            return b"".join(map(sources, sorted(place.iterdir(), key=lambda inner: inner.name)))
        return place.read_bytes() if place.name.endswith(".py") else b""

    parts = ("__init__.py", "files", "method", "pipeline", "spec")
    return hashlib.sha256(b"".join(sources(files("arealink") / part) for part in parts)).hexdigest()
