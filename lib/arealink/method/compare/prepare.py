"""A layout and a table of encoded records, as the arrays that the kernel takes."""

import math
from functools import lru_cache
from itertools import product

import numpy as np
import pyarrow as pa

from arealink.method.compare.across import DIGITS
from arealink.method.compare.encode import MICRO, all_codes, has_sound
from arealink.method.compare.jaro import CLASSES, jaro_needs
from arealink.method.compare.lanes import LANES
from arealink.method.compare.layout import Compared, Layout
from arealink.method.compare.nicknames import nicknames
from arealink.method.compare.texts import TRAILING
from arealink.method.compare.tile import (
    DATE,
    EDITS,
    EQUALITY,
    JARO_WINKLER,
    NUMBER,
    PLACE,
    STRCMP95,
    TESTS,
    TEXT,
    TILE,
    Across,
    KernelRecords,
    Rules,
    Scratch,
)
from arealink.method.tables import text_bytes, to_numpy
from arealink.spec.comparators import MAX_EDITS
from arealink.spec.field import SLOT_LEVELS, Level
from arealink.spec.linkage import MAX_PASSES

EARTH_RADIUS_KM = 6371.0088


@lru_cache(8)
def rules_of(layout: Layout) -> Rules:
    fields, own, packed = layout.fields, layout.slots, len(layout.slots) + len(layout.slots) % 2
    twos = [[*product(layout.columns_of(slot.field), repeat=2)] for slot in own]
    slots = [*own, *(slot for slot, some in zip(own, twos, strict=True) for _ in some[1:])]
    column = np.array([*(some[0] for some in twos), *(two for some in twos for two in some[1:])])
    row, ends = (
        np.append(np.arange(len(own)), packed + np.arange(len(slots) - len(own))),
        packed + np.cumsum([0, *(len(some) - 1 for some in twos)]),
    )
    further = np.column_stack([np.arange(len(own)), ends[:-1], ends[1:]])[np.diff(ends) > 0]
    uses, thresholds = np.zeros((len(slots), len(TESTS)), np.int64), np.zeros((len(slots), SLOT_LEVELS))
    loosest = np.full(uses.shape, np.inf)
    for f, slot in enumerate(slots):
        for t, level in enumerate(slot.tests):
            test, thresholds[f, t] = TESTS.index(level.test), _least_score(level)
            uses[f, test] |= 1 << t
            loosest[f, test] = min(loosest[f, test], thresholds[f, t])
    most_edits = np.maximum(-loosest[:, EDITS], 0).astype(np.int64)
    needs = jaro_needs(loosest[:, [JARO_WINKLER, STRCMP95]].min(axis=1, initial=1))
    of = np.array([slot.field for slot in slots])
    has = np.array([(each.fuzzy, has_sound(each), each.by_words) for each in _by_column(layout)]).T
    text, sound, rarity = np.ascontiguousarray(np.where(has, np.cumsum(has, axis=1) - 1, -1)[:, column])
    rarity = np.where(rarity >= 0, has[0].sum() + rarity, -1)
    called = uses[:, TESTS.index("function")] > 0
    function = np.where(called, np.cumsum(called) - 1, -1)
    swap = (*layout.swap, fields[layout.swap[0]].levels.index("swapped")) if layout.swap else (-1, -1, -1)
    named = any("nickname" in field.levels for field in fields)
    related = nicknames().related if named else np.zeros((1, 1), np.uint16)
    kinds = np.array([_kind(field) for field in fields])[of]
    banded = np.array([slot.field in layout.banded and not slot.skipped for slot in slots])
    levels = kinds, uses, thresholds, most_edits, needs, banded
    return Rules(of[: len(own)], column, row, further, *levels, text, rarity, sound, function, np.array(swap), related)


def _by_column(layout: Layout) -> list[Compared]:
    return [layout.fields[f] for f, _ in layout.value_columns]


def _kind(compared: Compared) -> int:
    if compared.field.kind == "date":
        return DATE
    if compared.field.kind == "text":
        return TEXT if compared.fuzzy else EQUALITY
    return EQUALITY if len(compared.levels) == 2 else NUMBER if compared.field.kind == "number" else PLACE


def _least_score(level: Level) -> float:
    """A level's threshold on the kernel's scale."""
    if level.test == "within":
        most = round(min(level.threshold * MICRO, 2.0**62))
        return -(most - (most / MICRO > level.threshold))
    if level.test == "km":
        return -((2 * math.sin(level.threshold / EARTH_RADIUS_KM / 2)) ** 2)
    return -math.floor(level.threshold) if level.test == "edits" else level.threshold


def records_of(layout: Layout, table: pa.Table) -> KernelRecords:
    names = [f"text_{c}" for c, field in enumerate(_by_column(layout)) if field.fuzzy]
    names += [f"rarity_{c}" for c, field in enumerate(_by_column(layout)) if field.by_words]
    starts, heaps, size = np.empty((len(names), len(table) + 1), np.int64), [np.zeros(0, np.uint8)], 0
    for t, name in enumerate(names):
        offsets, data = text_bytes(table[name])
        np.add(offsets, np.int64(size - int(offsets[0])), out=starts[t])
        heaps.append(data[offsets[0] : offsets[-1]])
        size += len(heaps[-1])
    sounding = [to_numpy(table[f"sound_{c}"]) for c, field in enumerate(_by_column(layout)) if has_sound(field)]
    sounds = np.array(sounding, np.uint64).reshape(len(sounding), len(table)).view(np.int64)
    area = to_numpy(table["area"]) if "area" in table.column_names else np.zeros(len(table))
    codes = all_codes(table).view(np.int64)
    codes.flags.writeable = False  # one type for the compiler, wherever the memory came from
    return KernelRecords(codes, starts, np.concatenate(heaps), sounds, area.astype(np.int32))


def scratch_for(layout: Layout, table: pa.Table) -> Scratch:
    offsets = (text_bytes(table[name])[0] for name in table.column_names if name.startswith("text_"))
    longest = max([DIGITS, *(int(np.diff(ends).max(initial=0)) for ends in offsets)])
    counts = [layout.fields[slot.field].values ** 2 for slot in layout.slots]
    fields, packed, long_integers = sum(counts), len(counts) + len(counts) % 2, (layout.pattern_width + 1) // 2
    across = Across(
        present=np.zeros(TILE, np.uint8),
        value=np.zeros(TILE, np.int64),
        quarters=np.zeros((4, TILE), np.uint16),
        band=np.zeros(TILE, np.uint8),
        letters=np.zeros((1 + longest + max(TRAILING, MAX_EDITS), TILE), np.uint8),
        length=np.zeros(TILE, np.int32),
        short=np.zeros(TILE, np.uint16),
        places=np.zeros((CLASSES, TILE), np.uint16),
        window=np.zeros(TILE, np.uint16),
        phonetic=np.zeros((4, TILE), np.uint16),
        nickname=np.zeros(TILE, np.uint16),
        tokens=np.zeros((longest + 1, TILE), np.uint64),
        token_count=np.ones(TILE),
        token_rarity=np.ones(TILE),
        year=np.zeros(TILE, np.uint16),
        month_day=np.zeros((2, TILE), np.uint8),
        point=np.zeros((3, TILE)),
    )
    return Scratch(
        across=across,
        codes=np.zeros((2, fields, TILE), np.int64),
        own_letters=np.zeros(DIGITS, np.uint8),
        own_places=np.zeros(256, np.int64),
        own_tokens=np.zeros(longest + 1, np.uint64),
        taken=np.zeros(2 * longest, bool),
        costs=np.zeros((2 * MAX_EDITS + 2, LANES), np.uint8),
        passed=np.zeros(TILE, np.uint8),
        unknown=np.zeros(TILE, np.uint8),
        close=np.zeros(TILE // LANES, np.int64),
        seen=np.zeros(4 * TILE, np.int32),
        seen_code=np.zeros(4 * TILE, np.int64),
        states=np.zeros(TILE + (fields + sum(own > 1 for own in counts) + 2) * TILE * TILE, np.uint8),
        rows=np.zeros((TILE, fields + len(counts) % 2), np.int32),
        packed=packed,
        earlier=np.zeros((max(len(layout.joins), MAX_PASSES), 4, TILE), np.uint16),
        ranks=np.zeros(TILE, np.int64),
        live=np.zeros((TILE, TILE // LANES), np.uint32),
        names=np.zeros((2, TILE), np.uint16),
        areas=np.zeros(TILE, np.int32),
        salts=np.zeros(TILE, np.uint64),
        bytes=np.zeros((8 * long_integers, TILE), np.uint8),
        patterns=np.zeros((long_integers, TILE), np.uint64),
        keys=np.zeros(TILE, np.uint64),
        found=np.zeros(TILE, np.uint64),
    )
