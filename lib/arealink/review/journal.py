"""Writing a run folder's answers. Each is on the disk before anyone is told so, and none is ever erased."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from hashlib import sha256

from arealink.errors import InputError
from arealink.files.sheets import guard_ids, sheet_bytes
from arealink.files.storage import Folder, read_bytes
from arealink.labels.answers import (
    ANSWERS,
    FORMAT,
    LABELS,
    Answer,
    Entry,
    latest,
    parse_entries,
    standing,
    sure,
    unchanged,
)
from arealink.labels.implied import Implied
from arealink.method.tables import table_of, texts
from arealink.progress import log
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import Pair
from arealink.spec.linkage import Spec

REVIEW = "review"
"""The purpose of an answer that is not for an audit."""


@dataclass
class Journal:
    """The answers of a run folder, held by this process alone."""

    folder: Folder
    spec: Spec
    handle: int
    entries: list[Entry]
    written: bytes | None = None
    """labels.csv as this process last wrote it."""

    def add(self, purpose: str, answers: Sequence[Answer], reviewer: str = "") -> None:
        """Store answers that one `undo` takes back together."""
        self._append(Entry(_now(), purpose, list(answers), reviewer=reviewer))

    def given(self, purpose: str, reviewer: str | None = None) -> list[int]:
        """The places of the entries that could be undone: those for a purpose, by one reviewer or by any."""
        every = standing(self.entries).items()
        return [place for place, own in every if own.purpose == purpose and reviewer in (None, own.reviewer)]

    def undo(self, places: Sequence[int]) -> list[Answer]:
        """Take back the last of some entries, and return its answers."""
        if not places:
            raise InputError("there is no answer to undo")
        last = self.entries[places[-1]]
        self._append(Entry(_now(), last.purpose, undoes=places[-1], reviewer=last.reviewer))
        return last.answers

    def write_labels(self) -> None:
        """Bring labels.csv up to date. It is made from the answers, so losing it loses nothing.

        A file there that is not as we last wrote it holds someone's own work, and is moved aside.
        """
        path, sheet = f"{self.folder.uri}/{LABELS}", _labels_sheet(self.spec, self.entries)
        found = read_bytes(path) if os.path.exists(path) else sheet
        if found not in (sheet, self.written or _labels_sheet(self.spec, self.entries[:-1])):
            kept = f"{self.folder.uri}/labels-{sha256(found).hexdigest()[:8]}.csv"
            os.replace(path, kept)
            log.warning("%s had labels of its own, and is now %s. To keep them in force, --import it", path, kept)
        self.folder.write_bytes(LABELS, sheet)
        self.written = sheet

    def _append(self, entry: Entry) -> None:
        _write_line(self.handle, asdict(entry), self.folder)
        self.entries.append(entry)
        self.write_labels()


_CLASH = "answered match, which the answer for {} and {} rules out"


@contextmanager
def open_journal(run: Finished) -> Iterator[Journal]:
    folder, name = run.folder, f"{run.folder.uri}/{ANSWERS}"
    if not folder.local:
        raise InputError(f"answers need a run on a local disk. Copy {folder.uri} to one, and review the copy")
    try:
        handle = os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}. Review a copy of the run") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder.uri} is open in another review or audit. Stop that one first") from None
        data = read_bytes(name)
        journal = Journal(folder, run.spec, handle, parse_entries(data, name))
        if b"\n" not in data and not _line({"format": FORMAT}).startswith(data.rstrip(b"\0")):
            raise InputError(f"{name} is not a file that arealink wrote, and is in the way. Move it out of the folder")
        os.ftruncate(handle, whole := data.rfind(b"\n") + 1)
        if not whole:
            _write_line(handle, {"format": FORMAT}, folder)
            _sync_folder(folder)
        journal.write_labels()
        yield journal
    finally:
        os.close(handle)


def current(records: Records, answers: dict[Pair, Answer]) -> dict[Pair, Answer]:
    """The answers that are about this run's people."""
    marks = records.marks(list(answers)) if answers else []
    return {
        pair: answer
        for (pair, answer), (left, right) in zip(answers.items(), marks, strict=True)
        if left is not None and right is not None and unchanged(records.run.layout, answer.marks, (left, right))
    }


def _labels_sheet(spec: Spec, entries: Sequence[Entry]) -> bytes:
    answers = latest(entries)
    clashes = Implied(spec, sure(answers)).clashes
    table = table_of(
        id_left=guard_ids(texts([left for left, _ in answers])),
        id_right=guard_ids(texts([right for _, right in answers])),
        label=texts(["unsure" if pair in clashes else answer.label for pair, answer in answers.items()]),
        note=texts([_CLASH.format(*clashes[pair]) if pair in clashes else None for pair in answers]),
    )
    return sheet_bytes(table, bom=True)


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _write_line(handle: int, value: object, folder: Folder) -> None:
    line, size = memoryview(_line(value)), os.fstat(handle).st_size
    try:
        while line:
            line = line[os.write(handle, line) :]
        os.fsync(handle)
    except OSError as error:
        os.ftruncate(handle, size)
        raise InputError(f"cannot save in {folder.uri}: {error.strerror}. Mend that, and answer again") from None


def _sync_folder(folder: Folder) -> None:
    handle = os.open(folder.uri, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
