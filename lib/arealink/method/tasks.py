"""Cutting the comparisons into tasks of about equal cost, and routing records to them.

A comparison task is a range of keys, across all passes, or one tile of a block that is too large for any range.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Array, Flags, Floats, Hashes, Ints
from arealink.method.compiled import compiled
from arealink.method.grouping import distinct_sorted, find, runs
from arealink.spec.linkage import MAX_SOURCES
from arealink.spec.source import Pairing

RECORD_COST = 60  # moving and loading a record for one pass, in comparisons of a pair
TASK_COST = 60e6  # about a second
SMALLEST_TASK = 2e6
MOST_TASKS = 20_000
_LARGE_BLOCK = 250_000
_LISTED = 5
_MARKS, _MERGED_MARKS = 512, 8192


@dataclass(frozen=True)
class BlockSizes:
    """Some of one pass's blocks, summed up in little room."""

    pairs: float
    blocks: int
    large: Array
    """[n, 3], uint64: key, left records and right records of the largest few, and of any that may need cutting."""
    marks: Hashes
    costs: Floats
    """The cost of the other blocks, for keys up to each mark and past the one before."""


@dataclass(frozen=True)
class ComparisonTasks:
    bounds: Hashes
    """The last key of each range but the last."""
    cut: Array
    """[n, 5], uint64, sorted: the pass and key of each block that is cut, its first task, its tiles down and along."""

    def __len__(self) -> int:
        return len(self.bounds) + 1 + int((self.cut[:, 3] * self.cut[:, 4]).sum())


def measure_blocks(tagged: Hashes, pairings: Sequence[Pairing]) -> BlockSizes:
    """From one pass's keys, each with its record's source in its lowest bits. A block's keys must all be here."""
    tagged = np.sort(tagged)
    source = tagged & np.uint64(MAX_SOURCES - 1)
    keys = tagged ^ source
    starts, sizes = runs(keys)
    shared = np.flatnonzero(sizes > 1)
    ends = [sorted({each.sources[end] for each in pairings}) for end in (0, 1)]
    counts = {}
    for s in {*ends[0], *ends[1]}:
        before = np.concatenate([[0], np.cumsum(source == s)])
        counts[s] = before[starts[shared] + sizes[shared]] - before[starts[shared]]
    left, right, pairs = np.zeros((3, len(starts)))
    left[shared], right[shared] = (sum(counts[s] for s in own) for own in ends)
    pairs[shared] = sum(each.all_pairs(*(counts[s] for s in each.sources)) for each in pairings)
    listed = pairs >= _LARGE_BLOCK
    listed[np.argpartition(-pairs, min(_LISTED, len(pairs) - 1))[:_LISTED] if len(pairs) else []] = True
    listed &= pairs > 0
    large = np.stack([keys[starts[listed]], left[listed].astype(np.uint64), right[listed].astype(np.uint64)], axis=1)
    costs = np.where(listed, 0, pairs + RECORD_COST * sizes)
    return BlockSizes(pairs.sum(), int((pairs > 0).sum()), large, *_marked(keys[starts], costs, _MARKS))


def merge_blocks(parts: Sequence[BlockSizes]) -> BlockSizes:
    """The summary of all their blocks, which has a bounded number of large blocks and of marks."""
    large = np.concatenate([part.large for part in parts])
    pairs = large[:, 1].astype(float) * large[:, 2]
    order = np.lexsort((large[:, 0], -pairs))
    kept, rest = np.split(order, [np.clip((pairs >= _LARGE_BLOCK).sum(), _LISTED, MOST_TASKS)])
    marks = np.concatenate([large[rest, 0], *(part.marks for part in parts)])
    costs = np.concatenate([pairs[rest] + RECORD_COST * large[rest, 1:].sum(axis=1), *(part.costs for part in parts)])
    order = np.argsort(marks, kind="stable")
    summed = _marked(marks[order], costs[order], _MERGED_MARKS)
    return BlockSizes(float(sum(p.pairs for p in parts)), sum(p.blocks for p in parts), large[kept], *summed)


def _marked(keys: Hashes, costs: Floats, most: int) -> tuple[Hashes, Floats]:
    """At most `most` of some sorted keys, at even steps of cost, and the cost of each step."""
    total = np.cumsum(costs)
    marks = distinct_sorted(np.searchsorted(total, np.linspace(0, 1, most + 1)[1:] * total[-1:].sum()))[: len(keys)]
    return keys[marks], np.diff(total[marks], prepend=0)


def plan_tasks(passes: Sequence[BlockSizes], cores: int, wanted: int | None = None) -> ComparisonTasks:
    """Tasks of about `TASK_COST`, or about `wanted` of them."""
    large = np.concatenate([np.insert(blocks.large, 0, p, axis=1) for p, blocks in enumerate(passes)])
    left, right = large[:, 2].astype(float), large[:, 3].astype(float)
    costs = left * right + RECORD_COST * (left + right)
    total = costs.sum() + sum(blocks.costs.sum() for blocks in passes)
    enough = min(cores * np.ceil(total / TASK_COST / cores), np.ceil(total / SMALLEST_TASK), MOST_TASKS)
    size = max(total, 1) / (wanted or max(enough, 1))
    cut = costs > 1.25 * size
    marks = np.concatenate([large[~cut, 1], *(blocks.marks for blocks in passes)])
    order = np.argsort(marks, kind="stable")
    running = np.cumsum(np.concatenate([[0], np.concatenate([costs[~cut], *(b.costs for b in passes)])[order]]))
    ranges = max(1, round(running[-1] / size))
    bounds = np.unique(marks[order][np.searchsorted(running[1:], np.arange(1, ranges) * running[-1] / ranges)])
    tiles = np.ceil(costs[cut] / size)
    down = np.clip(np.round(np.sqrt(tiles * left[cut] / right[cut])), 1, tiles)
    along = np.ceil(tiles / down)
    first = len(bounds) + 1 + np.cumsum(down * along) - down * along
    table = np.hstack([large[cut, :2], np.stack([first, down, along], axis=1).astype(np.uint64)])
    return ComparisonTasks(bounds, table[np.lexsort((table[:, 1], table[:, 0]))])


def route(
    tasks: ComparisonTasks, keys: Hashes, passes: Sequence[int], as_left: Flags, as_right: Flags
) -> tuple[Ints, Ints, Array, Array]:
    """The copies to send of records with these `pass_keys`, whose columns are of these `passes`.

    Returns each copy's record and task, and the columns (as bits) in which it is a left and a right record there.
    """
    keys = keys.copy()
    copies: list[tuple[Array, Array, Array, Array]] = []
    for p in np.flatnonzero(np.isin(passes, tasks.cut[:, 0])).tolist():
        cut = tasks.cut[tasks.cut[:, 0] == passes[p]]
        block = find(cut[:, 1], keys[:, p])
        keys[block >= 0, p] = 0
        for is_left, chosen in ((True, as_left), (False, as_right)):
            rows = np.flatnonzero(chosen & (block >= 0))
            first, down, along = cut[block[rows], 2:].astype(np.int64).T
            count = along if is_left else down
            copy, step = np.repeat(np.arange(len(rows)), count), np.arange(count.sum())
            i, j = (rows[copy], step) if is_left else (step, rows[copy])
            bits = np.full(len(copy), 1 << p, np.uint32)
            task = first[copy] + i % down[copy] * along[copy] + j % along[copy]
            copies.append((rows[copy], task, bits * is_left, bits * (not is_left)))
    row, task, bits = np.empty(keys.size, np.int64), np.empty(keys.size, np.int64), np.empty(keys.size, np.uint32)
    used = _route_ranges(keys, np.array(tasks.bounds), row, task, bits)
    row, task, bits = row[:used], task[:used], bits[:used]
    copies.append((row, task, bits * as_left[row], bits * as_right[row]))
    row, task, left_bits, right_bits = (np.concatenate(column) for column in zip(*copies, strict=True))
    return row, task, left_bits, right_bits


@compiled
def _route_ranges(keys: Hashes, bounds: Hashes, rows: Ints, tasks: Ints, bits: Array) -> int:
    used = 0
    for row in range(len(keys)):
        first = used
        for p in range(keys.shape[1]):
            if keys[row, p] == 0:
                continue
            task, span = 0, len(bounds) + 1
            while span > 1:  # a binary search with no branch to mispredict
                task += span // 2 * (bounds[task + span // 2 - 1] < keys[row, p])
                span -= span // 2
            copy = first
            while copy < used and tasks[copy] != task:
                copy += 1
            if copy == used:
                rows[used], tasks[used], bits[used] = row, task, 0
                used += 1
            bits[copy] |= 1 << p
    return used
