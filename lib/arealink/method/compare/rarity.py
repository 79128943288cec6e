"""How rare each word of a text is, for the `words` level: sharing SILVA says less than sharing OLESCOVE."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Hashes, Ints
from arealink.method.compare.layout import Layout
from arealink.method.frequency import Common
from arealink.method.grouping import find
from arealink.method.hashing import hash_text
from arealink.method.tables import to_numpy, whole, with_columns


def split_words(text: pa.Array | pa.ChunkedArray) -> tuple[Ints, Hashes]:
    """Where each record's words start [records + 1], and the hash of every word."""
    lists = pc.split_pattern(whole(text), " ")
    counts = to_numpy(pc.list_value_length(lists))
    return np.append(0, np.cumsum(counts)), hash_text(lists.flatten())


def with_rarity(layout: Layout, records: pa.Table, vocabularies: Sequence[Common]) -> pa.Table:
    """The records with `rarity_<c>` for each value that is compared by words: a byte for each word of its text.

    A word's rarity is its information in bits, log2(all words / this word's count), rounded up.
    """
    columns = {}
    for c, vocabulary in (
        (c, own) for f, own in zip(layout.by_words, vocabularies, strict=True) for c in layout.columns_of(f)
    ):
        starts, hashes = split_words(records[f"text_{c}"])
        counts = np.append(vocabulary.counts, 2)[find(vocabulary.codes, hashes)]
        bits = np.ceil(np.log2(max(vocabulary.total, 1) / counts)).clip(1).astype(np.uint8)
        buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(bits)]
        columns[f"rarity_{c}"] = pa.Array.from_buffers(pa.string(), len(records), buffers)
    return with_columns(records, **columns)
