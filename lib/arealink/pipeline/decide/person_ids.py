"""Each record's person, under an id that stays from one revision of a run to the next.

A cluster is named after its first record. Where the folder has earlier results, each earlier id passes to the cluster
that has most of its records, and a cluster that so inherits several keeps the oldest. Any other cluster's name gains
`~` and the revision's number, so that no id is used twice.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Engine, Inputs, Kept, Output, Outputs, Shuffled, Step, Stored, Total, added
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Hashes, Ints
from arealink.method.decide.cutoffs import PairCutoffs
from arealink.method.grouping import number, starts_run
from arealink.method.groups import members_of
from arealink.method.hashing import combine, hash_text, share_out
from arealink.method.pair_tables import record_keys
from arealink.method.standardise.strings import sub
from arealink.method.tables import named, table_of, take, texts, to_arrow, to_numpy, whole, with_columns
from arealink.pipeline.decide.rows import Deciding, cluster_names
from arealink.schemas import (
    BY_CLUSTER,
    BY_EARLIER_ID,
    CHANGES,
    COMPONENT_RECORDS,
    EARLIER,
    KEYED_EARLIER,
    KEYED_MEMBERS,
    MEMBERS,
    PERSON_IDS,
    RESOLVED,
    UNNAMED_MEMBERS,
)

KINDS = ("merge", "split", "removal")
CHANGED: Total[Counter[str]] = Total("changed ids", added)
"""How many records each kind of change touches."""


def find_people(
    engine: Engine,
    deciding: Deciding,
    cutoffs: PairCutoffs,
    parts: Sequence[Stored],
    earlier: Stored | None,
    revision: int,
    folder: Folder,
) -> Outputs:
    """`MEMBERS` for some `parts` of records and edges and, given the same records' `EARLIER` ids, `CHANGES`."""
    tasks = parts[0].tasks
    if earlier is None:
        return engine.run(
            [Step("find people", tasks, partial(_members, deciding, cutoffs, MEMBERS, 0), parts, [MEMBERS])], folder
        )
    members = partial(_members, deciding, cutoffs, UNNAMED_MEMBERS, tasks)
    return engine.run([
        Step("find people", tasks, members, parts, [UNNAMED_MEMBERS, KEYED_MEMBERS]),
        Step("send earlier ids", earlier.tasks, partial(_send_earlier, tasks),
             [replace(earlier, name=EARLIER.name)], [KEYED_EARLIER]),
        Step("find earlier ids", tasks, partial(_join, tasks),
             [KEYED_MEMBERS, KEYED_EARLIER], [BY_EARLIER_ID]),
        Step("pass ids on", tasks, partial(_find_heirs, tasks), [BY_EARLIER_ID], [BY_CLUSTER]),
        Step("choose ids", tasks, partial(_choose, revision), [BY_CLUSTER], [PERSON_IDS, CHANGES, CHANGED]),
        Step("name people", tasks, _name, [UNNAMED_MEMBERS, PERSON_IDS], [MEMBERS]),
    ], folder)  # fmt: skip


def _members(
    deciding: Deciding, cutoffs: PairCutoffs, dataset: Kept, tasks: int, part: int, inputs: Inputs
) -> Iterator[Output]:
    if COMPONENT_RECORDS not in inputs:
        return
    records, cluster = inputs[COMPONENT_RECORDS], cluster_names(deciding, cutoffs, inputs)
    yield dataset.part(members_of(records, inputs[RESOLVED], cluster))
    if tasks:
        keys = record_keys(named(to_numpy(records["source"]), deciding.spec.sides), records["id"])
        keyed = table_of(key=keys, part=np.full(len(keys), part, np.int32), row=np.arange(len(keys), dtype=np.int32))
        yield from _by(keys, KEYED_MEMBERS, with_columns(keyed, cluster=cluster), tasks)


def _by(column: pa.Array, dataset: Shuffled, table: pa.Table, tasks: int) -> Iterator[Output]:
    return dataset.scatter(table, share_out(hash_text(column), tasks))


def _send_earlier(tasks: int, _: int, inputs: Inputs) -> Iterator[Output]:
    if EARLIER in inputs:
        keys = record_keys(inputs[EARLIER]["side"], inputs[EARLIER]["id"])
        yield from _by(keys, KEYED_EARLIER, table_of(key=keys, before=inputs[EARLIER]["cluster"].cast("string")), tasks)


def _join(tasks: int, _: int, inputs: Inputs) -> Iterator[Output]:
    """Each record with its cluster and its earlier id. A new record lacks the one, and a removed record the other."""
    no_text, no_number = texts([]), np.zeros(0, np.int32)
    now = inputs.get(KEYED_MEMBERS) or table_of(key=no_text, part=no_number, row=no_number, cluster=no_text)
    joined = now.join(inputs.get(KEYED_EARLIER) or table_of(key=no_text, before=no_text), "key", join_type="full outer")
    yield from _by(pc.coalesce(joined["before"], joined["key"]), BY_EARLIER_ID, joined, tasks)


def _find_heirs(tasks: int, _: int, inputs: Inputs) -> Iterator[Output]:
    """Of equal parts of a person, the heir is that with the record after which the id was named."""
    if BY_EARLIER_ID not in inputs:
        return
    table = inputs[BY_EARLIER_ID]
    before, cluster = hash_text(table["before"]), hash_text(table["cluster"])
    example, part = number(both := combine(before, cluster))
    size = np.bincount(part) * (both[example] != 0)
    namesake = hash_text(sub(whole(take(table["before"], example)), r"~\d+$", "")) == cluster[example]
    heir = np.zeros(len(example), bool)
    heir[_firsts(before[example], -size, ~namesake, cluster[example])] = True
    table = with_columns(table, inherits=(size * heir)[part])
    yield from _by(pc.coalesce(table["cluster"], table["key"]), BY_CLUSTER, table, tasks)


def _choose(revision: int, _: int, inputs: Inputs) -> Iterator[Output]:
    """Of equally old ids, a cluster keeps the one that most of its records had."""
    if BY_CLUSTER not in inputs:
        return
    table = inputs[BY_CLUSTER]
    before, inherits, cluster = whole(table["before"]), to_numpy(table["inherits"]), hash_text(table["cluster"])
    numbered = pc.struct_field(pc.extract_regex(before, r"~(?P<revision>\d{1,9})$"), 0)
    age, group = to_numpy(numbered.cast(pa.int64())), number(cluster)[1]
    best = _firsts(cluster, inherits == 0, age, -inherits, hash_text(before))[group]
    fresh = pc.binary_join_element_wise(whole(table["cluster"]), *texts([f"~{revision}", ""]))
    after = pc.if_else(to_arrow(inherits[best] > 0), take(before, best), fresh)
    stays = np.flatnonzero(cluster)
    yield from PERSON_IDS.scatter(table_of(row=table["row"], cluster=after), to_numpy(table["part"])[stays], stays)

    changed = np.flatnonzero(to_numpy(before.is_valid()) & (hash_text(before) != hash_text(after)))
    changed = changed[to_numpy(pc.sort_indices(take(table["key"], changed)))]
    kind = np.where(cluster == 0, KINDS.index("removal"), inherits == 0)[changed]
    yield CHANGED.of(Counter(dict(zip(KINDS, np.bincount(kind, minlength=len(KINDS)).tolist(), strict=True))))
    if len(changed):
        side_and_id = pc.split_pattern(whole(take(table["key"], changed)), ":", max_splits=1)
        yield CHANGES.part(table_of(
            revision=np.full(len(kind), revision, np.int32),
            change=named(kind, KINDS),
            side=pc.list_element(side_and_id, 0),
            id=pc.list_element(side_and_id, 1),
            cluster_before=take(before, changed),
            cluster_after=take(after, changed),
        ))  # fmt: skip


def _firsts(group: Hashes, *order: Array) -> Ints:
    """For each distinct value of `group`, in order, the row that sorts first by the other columns."""
    rows = np.lexsort((*order[::-1], group))
    return rows[starts_run(group[rows])]


def _name(_: int, inputs: Inputs) -> Iterator[Output]:
    if UNNAMED_MEMBERS in inputs:
        members, ids = inputs[UNNAMED_MEMBERS], inputs[PERSON_IDS]
        row, order = to_numpy(members["row"]), np.argsort(to_numpy(ids["row"]))
        yield MEMBERS.part(with_columns(members, cluster=whole(ids["cluster"]).take(to_arrow(order[row], row < 0))))
