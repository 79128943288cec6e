"""Blocking: each record's key in each pass, and the blocks of records that share one.

A key's top 16 bits come from its pass's anchor, a part that it shares with other passes. Work is cut by ranges of
keys, so those passes find a record in the same place and one copy of it serves them all.
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Array, Flags, Hashes, Ints
from arealink.method.compare.comparer import NO_RANK, tiled
from arealink.method.compare.encode import all_codes
from arealink.method.compare.lanes import as_written
from arealink.method.compare.layout import Layout
from arealink.method.compare.tile import Pairs
from arealink.method.compiled import compiled, inner
from arealink.method.hashing import mix
from arealink.spec.linkage import SOURCE_BITS

_SOURCE = np.uint64(SOURCE_BITS)
SMALL_BLOCK = 60  # in pairs, so that a side's records fit the bits of an integer


def pass_keys(layout: Layout, codes: Hashes) -> Hashes:
    """[records, key columns] from `all_codes`, or [records, passes] from just the first values.

    A key is 0 if any part is missing, as is a date known only in part. Its lowest SOURCE_BITS bits are 0.
    """
    columns = [(p, own) for p, own in layout.key_columns if max(own, default=0) < codes.shape[1]]
    field_of, anchors = np.array([f for f, _ in layout.value_columns]), _anchors(layout)
    parts = np.full((len(columns), max(1, *map(len, layout.passes))), -1)
    for k, (p, own) in enumerate(columns):
        parts[k, : len(own)] = sorted(own, key=lambda c: field_of[c] != anchors[p])
    used = np.unique(parts[parts >= 0])
    parts, fields = (
        np.where(parts >= 0, np.searchsorted(used, parts), len(used)),
        np.column_stack([used, field_of[used]]),
    )
    dates = np.array([field.field.kind == "date" for field in layout.fields])
    keys = np.empty((len(codes), len(parts)), np.uint64)
    codes = codes.view()
    codes.flags.writeable = False
    _fill_keys(codes, fields.astype(np.uint32), parts.astype(np.uint32), dates, keys)
    return keys


def join_keys(layout: Layout, records: pa.Table) -> tuple[Hashes, Hashes]:
    """[records, joins]: each record's key as a left record, and as a right one."""
    keys = pass_keys(layout, all_codes(records))
    if len(layout.joins) == len(layout.passes):
        return keys, keys
    return keys.take([left for _, left, _ in layout.joins], axis=1), keys.take(
        [far for *_, far in layout.joins], axis=1
    )


def first_pass(layout: Layout, records: pa.Table, left: Ints, right: Ints) -> Ints:
    """For pairs of rows, the first pass that proposes each, or -1."""
    keys, far_keys = join_keys(layout, records)
    shared = (keys[left] == far_keys[right]) & (keys[left] != 0)
    return np.where(shared.any(axis=1), np.array([p for p, *_ in layout.joins])[shared.argmax(axis=1)], -1)


def block_pairs(keys: tuple[Hashes, Hashes], p: int, as_left: Flags, as_right: Flags, rank: Ints = NO_RANK) -> Pairs:
    """The pairs of a left and a right record that share key p of `join_keys`, but no earlier one.

    Records with no such pair in a small block are left out, as most of a later pass's are.
    """
    rows = np.flatnonzero(as_left | as_right)
    sides = (as_left + 2 * as_right.astype(np.uint8))[rows]
    if keys[0] is not keys[1]:  # a record that is on both sides may have two keys
        both = np.flatnonzero((sides == 3) & (keys[0][rows, p] != keys[1][rows, p]))
        sides[both] = 1
        rows, sides = np.append(rows, rows[both]), np.append(sides, np.full(len(both), 2, np.uint8))
    table, before = np.zeros(2 << len(rows).bit_length(), np.uint32), np.zeros(len(rows) + 1, np.uint32)
    heads = _chain(*keys, p, rows, sides, table, before)
    chosen, blocks = np.empty((2, len(rows) + 1), np.int64), np.empty((len(heads), 4), np.int64)
    found = _gather(*keys, p, rows, sides, np.array(rank), heads, before, chosen, blocks)
    left, right = (chosen[side, : blocks[found - 1, 2 * side + 1] if found else 0] for side in (0, 1))
    return tiled(left, right, blocks[:found], keys, p, rank)


def _anchors(layout: Layout) -> list[int]:
    """For each pass, a part chosen greedily so that few parts cover all passes."""
    anchors = [-1] * len(layout.passes)
    while uses := Counter(f for p, fields in enumerate(layout.passes) if anchors[p] < 0 for f in fields):
        best = uses.most_common(1)[0][0]
        anchors = [
            best if old < 0 and best in fields else old for old, fields in zip(anchors, layout.passes, strict=True)
        ]
    return anchors


@compiled
def _fill_keys(codes: Hashes, fields: Ints, parts: Ints, dates: Flags, keys: Hashes) -> None:
    """`fields` [n, 2] are columns of `codes`, each with its field. `parts` are places among them, or just past."""
    as_written()
    hashes = np.ones(len(fields) + 1, np.uint64)
    for row in range(len(codes)):
        for k in range(len(fields)):
            f = fields[k, 1]
            value = np.int64(codes[row, fields[k, 0]] >> np.uint64(4))
            partial = (value >> 16 == 0) | (value & 0xFF00 == 0) | (value & 0xFF == 0)
            hashes[k] = mix(np.uint64(value) + np.uint64(f)) * np.uint64((value != 0) & ~(dates[f] & partial))
        for p in range(len(parts)):
            key = anchor = hashes[parts[p, 0]]
            present = key != 0
            for k in range(1, parts.shape[1]):
                key = key * np.uint64(0x9E3779B97F4A7C15) + hashes[parts[p, k]]
                present &= hashes[parts[p, k]] != 0
            key = anchor & np.uint64(0xFFFF << 48) | max(key >> np.uint64(16 + SOURCE_BITS), np.uint64(1)) << _SOURCE
            keys[row, p] = key * np.uint64(present)


@compiled
def _chain(keys: Hashes, far_keys: Hashes, p: int, rows: Ints, sides: Array, table: Array, before: Array) -> Ints:
    """Chain the entries that share key p through `before`, by way of a hash `table`. Entry k + 1 is `rows[k]`.

    `sides` has bit 0 for a left record and bit 1 for a right. Returns the last entry of each block that has both,
    unless the first pass has all its records in one block too.
    """
    own, first = np.zeros(len(before), np.uint64), np.zeros(len(before), np.uint64)
    for k in range(len(rows)):
        row = np.uint64(rows[k])
        own[k + 1], first[k + 1] = keys[row, p] if sides[k] & 1 else far_keys[row, p], keys[row, 0] * np.uint64(p > 0)
    holds, last = np.zeros(len(before), np.uint8), np.uint64(len(table) - 1)
    for k in range(1, len(before)):
        slot = own[k] >> np.uint64(16) & last
        while (table[slot] != 0) & (own[table[slot]] != own[k]):
            slot = slot + np.uint64(1) & last
        before[k], table[slot] = table[slot], k
    for k in range(1, len(before)):
        apart = (first[k] == 0) | (before[k] != 0) & (first[before[k]] != first[k])
        holds[k] = holds[before[k]] | sides[k - 1] | 4 * apart
    for k in range(1, len(before)):
        holds[before[k]] = 0
    return np.flatnonzero((holds == 7) & (own != 0))


@compiled
def _gather(
    keys: Hashes,
    far_keys: Hashes,
    p: int,
    rows: Ints,
    sides: Array,
    rank: Ints,
    heads: Ints,
    before: Array,
    chosen: Ints,
    blocks: Ints,
) -> int:
    """Fill `chosen` [2, n] with left and right records, block by block, and `blocks`; return how many blocks."""
    as_written()
    found = lefts = rights = 0
    for head in heads:
        k, left_end, right_end = head - 1, lefts, rights
        while k >= 0:
            chosen[0, left_end] = chosen[1, right_end] = rows[k]
            left_end, right_end, k = left_end + (sides[k] & 1), right_end + (sides[k] >> 1), np.int64(before[k + 1]) - 1
        if (left_end - lefts) * (right_end - rights) <= SMALL_BLOCK:
            live_left = live_right = 0
            for i in range(lefts, left_end):
                for j in range(rights, right_end):
                    a, b = chosen[0, i], chosen[1, j]
                    live = len(rank) == 0 or rank[a] < rank[b]
                    for q in range(p):
                        live &= (keys[a, q] != far_keys[b, q]) | (keys[a, q] == 0)
                    live_left, live_right = live_left | live << i - lefts, live_right | live << j - rights
            left_end, right_end = _keep(chosen[0], lefts, live_left), _keep(chosen[1], rights, live_right)
        if left_end > lefts:
            blocks[found, 0], blocks[found, 1], blocks[found, 2], blocks[found, 3] = lefts, left_end, rights, right_end
            found, lefts, rights = found + 1, left_end, right_end
    return found


@inner
def _keep(rows: Ints, start: int, bits: int) -> int:
    """Close up the rows from `start` on that have their bit set; return where they end."""
    end = k = start
    while bits:
        rows[end] = rows[k]
        end, k, bits = end + (bits & 1), k + 1, bits >> 1
    return end
