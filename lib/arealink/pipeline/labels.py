"""Labels: pairs whose truth someone has stated."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.sources import open_source
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Flags, Ints
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.pool import Labelled
from arealink.method.standardise import as_text
from arealink.method.tables import to_numpy
from arealink.pipeline.count import Counted
from arealink.pipeline.job import Job
from arealink.pipeline.lookup import compare_listed, fetch
from arealink.spec.linkage import Spec
from arealink.spec.source import Source

MAX_LABELS = 1_000_000
_SPELLINGS = {
    **dict.fromkeys(("match", "same", "link", "true", "yes", "y", "1"), True),
    **dict.fromkeys(("nonmatch", "different", "nonlink", "false", "no", "n", "0"), False),
    **dict.fromkeys(("unsure", "unknown", ""), None),
}


@dataclass(frozen=True)
class Stated:
    """A file of labels: for each pair of ids, whether it is a match and which record of the file first says so."""

    name: str
    pairs: dict[tuple[str, str], tuple[bool, int]]


@dataclass(frozen=True)
class Labels:
    """Labelled pairs as records' numbers, left below right in a deduplication. The pass is -1 if none proposes one."""

    left: Ints
    right: Ints
    match: Flags
    areas: Ints
    """[pairs, 2]"""
    passes: Ints
    pattern: Array

    @property
    def proposed(self) -> Labelled:
        rows, (left, right) = self.passes >= 0, self.areas.T
        return Labelled(
            Counts(self.passes, self.pattern, np.ones(len(rows))).take(rows),
            np.where(left == right, left, -1)[rows],
            self.match[rows],
        )


def read_labels(spec: Spec, path: str | None) -> Stated:
    """Read id_left, id_right and label, and refuse labels that contradict each other or the cardinality."""
    if path is None:
        return Stated("", {})
    opened = open_source(Source(path=path), dict.fromkeys(("id_left", "id_right", "label"), "--labels"))
    table = opened.head(MAX_LABELS + 1)
    if len(table) > MAX_LABELS:
        raise InputError(f"{path} has over {MAX_LABELS:,} labels. Give a sample of them")
    pairs: dict[tuple[str, str], tuple[bool, int]] = {}
    partner: dict[tuple[int, str], int] = {}
    for row, (left, right, label) in enumerate(zip(*(as_text(c).to_pylist() for c in table.columns), strict=True), 1):
        spelling = "".join(filter(str.isalnum, (label or "").lower()))
        if spelling not in _SPELLINGS or left is None or right is None or (spec.dedupe and left == right):
            raise InputError(f"{path}, record {row}: give the ids of two records, and match, nonmatch or unsure")
        match, ids = _SPELLINGS[spelling], (right, left) if spec.dedupe and right < left else (left, right)
        if match is None:
            continue
        said, first = pairs.setdefault(ids, (match, row))
        if said != match:
            raise InputError(f"{path}: records {first} and {row} give one pair opposite labels. Remove one")
        for side in (side for side in (0, 1) if match and spec.exclusive[side]):
            if (other := partner.setdefault((side, ids[side]), first)) != first:
                cause = f"records {other} and {row} give one record two matches, but the linkage is {spec.cardinality}"
                raise InputError(f"{path}: {cause}. Remove one, or change the cardinality")
    return Stated(path, pairs)


def find_labels(job: Job, counted: Counted, stated: Stated, _: Folder) -> Labels:
    """Find the labelled records and compare them."""
    if not stated.pairs:
        none = np.zeros(0, np.int64)
        return Labels(
            none, none, none.astype(bool), none.reshape(0, 2), none, np.zeros((0, job.layout.words), np.uint32)
        )
    left_ids, right_ids = (pa.array(ids, pa.string()) for ids in zip(*stated.pairs, strict=True))
    records, left, right = fetch(job.engine, counted.folder / "homes", left_ids, right_ids, job.spec.dedupe)
    match, row = map(np.array, zip(*stated.pairs.values(), strict=True))
    for name, found in (("id_left", left), ("id_right", right)):
        if (found < 0).any():
            rows = ", ".join(map(str, row[found < 0][:5]))
            cause = f"{(found < 0).sum():,} labels have an {name} that is not in the input, such as record {rows}"
            raise InputError(f"{stated.name}: {cause}. Check that the columns are not swapped, or remove these")
    number = to_numpy(records["number"])
    if job.spec.dedupe:
        left, right = np.where(number[left] < number[right], (left, right), (right, left))
    areas, passes, pattern = compare_listed(job.layout, records, left, right)
    return Labels(number[left], number[right], match, areas, passes, pattern)
