"""Blocking: each record's key in each pass, and the blocks of records that share one.

A key's top 16 bits come from its pass's anchor, a part that it shares with other passes. Work is cut by ranges of
keys, so those passes find a record in the same place and one copy of it serves them all.
"""

from collections import Counter

import numpy as np

from arealink.method.arrays import Array, Flags, Ints, Words
from arealink.method.compare.comparer import NO_KEYS, NO_RANK, tiled
from arealink.method.compare.kernel import Pairs
from arealink.method.compare.layout import Layout
from arealink.method.compiled import compiled
from arealink.method.hashing import mix
from arealink.method.runs import find, runs


def pass_keys(layout: Layout, words: Words) -> Words:
    """[records, passes]. A key is 0 if any part is missing, as is a date known only in part. Its lowest bit is 0."""
    parts = np.full((len(layout.passes), max(1, *map(len, layout.passes))), -1)
    for p, (fields, anchor) in enumerate(zip(layout.passes, _anchors(layout), strict=True)):
        parts[p, : len(fields)] = sorted(fields, key=lambda f: f != anchor)
    dates = np.array([field.field.kind == "date" for field in layout.fields])
    keys = np.empty((len(words), len(parts)), np.uint64)
    words = words.view()
    words.flags.writeable = False
    _fill_keys(words, parts, dates, keys)
    return keys


def first_pass(left: Words, right: Words) -> Ints:
    """For pairs of rows of `pass_keys`, the first pass that proposes each, or -1."""
    shared = (left == right) & (left != 0)
    return np.where(shared.any(axis=1), shared.argmax(axis=1), -1)


def block_pairs(key: Words, as_left: Flags, as_right: Flags, earlier: Words = NO_KEYS, rank: Ints = NO_RANK) -> Pairs:
    """The pairs of a left and a right record that share a `key` but none of the `earlier` keys."""
    sides = []
    for chosen in (as_left, as_right):
        rows = np.flatnonzero(chosen & (key != 0))
        keys = key[rows]
        order = np.argsort(keys)
        keys = keys[order]
        starts, sizes = runs(keys)
        sides.append((rows[order], keys[starts], np.stack([starts, starts + sizes], axis=1)))
    (left, left_keys, left_spans), (right, right_keys, right_spans) = sides
    partner = find(right_keys, left_keys)
    return tiled(left, right, np.hstack([left_spans[partner >= 0], right_spans[partner[partner >= 0]]]), earlier, rank)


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
def _fill_keys(words: Words, parts: Array, dates: Flags, keys: Words) -> None:
    for row in range(len(words)):
        for p in range(len(parts)):
            key = anchor = np.uint64(0)
            present = True
            for k in range(parts.shape[1]):
                f = parts[p, k]
                if f >= 0:
                    value = np.int64(words[row, f] >> np.uint64(4))
                    present &= value != 0
                    present &= not dates[f] or (value >> 16 != 0 and value & 0xFF00 != 0 and value & 0xFF != 0)
                    key = mix(key * np.uint64(0x9E3779B97F4A7C15) + np.uint64(value + f))
                    anchor = anchor if k else key
            key = anchor & np.uint64(0xFFFF << 48) | max(key & np.uint64((1 << 48) - 2), np.uint64(2))
            keys[row, p] = key if present else np.uint64(0)
