"""What CSV's quotes can do to records: a stray one swallows them, and Spark escapes its own with a backslash."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Flags, Ints
from arealink.method.standardise.strings import has
from arealink.method.tables import take, text_bytes, texts, to_numpy

_QUOTE, _BACKSLASH = b'"\\'
_BREAK = r"\r\n|\r|\n"


def holds(column: pa.Array, characters: bytes) -> bool:
    """Whether any cell has any of these characters."""
    data = text_bytes(column)[1]
    return any((data == character).any() for character in characters)


def swallowing_row(batch: pa.RecordBatch, separator: str) -> list[str] | None:
    """The cells of the first row that is likely to be several records, joined by a stray quote.

    Two ditto marks make a well-formed cell of all the lines between them, so no parser objects. Such a row shows in
    its lines: at least half have the separators of a whole record. A note may have as many, but has spaces after them.
    """
    broken = [has(column, r"[\r\n]") if holds(column, b"\r\n") else None for column in batch.columns]
    if all(flags is None for flags in broken):
        return None
    rows = take(batch, np.any([flags for flags in broken if flags is not None], axis=0))
    joined = pc.binary_join_element_wise(*rows.columns, texts([separator])[0], null_handling="replace")
    split = pc.split_pattern_regex(joined, _BREAK)
    written = has(split.flatten(), r"\S") | (batch.num_columns == 1)
    row = to_numpy(pc.list_parent_indices(split))[written]
    spare = to_numpy(pc.count_substring(split.flatten(), separator))[written] - (batch.num_columns - 1)
    first, last = np.diff(row, prepend=-1) > 0, np.diff(row, append=len(rows)) > 0
    # The first and the last line may also have quoted cells, with separators of their own.
    whole = np.where(first | last, spare >= 0, spare == 0)
    lines, records, ends_whole = (np.bincount(row, each, len(rows)) for each in (None, whole, whole & last))
    suspect = (records >= 2) & (2 * records >= lines) & ~_is_prose(rows, separator, ends_whole > 0)
    return [column[int(suspect.argmax())].as_py() or "" for column in rows.columns] if suspect.any() else None


def _is_prose(rows: pa.RecordBatch, separator: str, ends_whole: Flags) -> Flags:
    """Whether most separators within each row's cells have a space after them, while those between its cells do not."""
    balance, padded = np.zeros(len(rows), int), np.zeros(len(rows), bool)
    for column in rows.columns:
        spaced, ending, every = (
            to_numpy(pc.count_substring_regex(column, re.escape(separator) + after)) for after in (" ", r"[\r\n]", "")
        )
        balance += spaced + ending * ~ends_whole - (every - spaced - ending)
        padded |= has(column, r"^ [^\r\n]*$")
    return (balance > 0) & ~padded


def escapes_with_backslash(blocks: Iterable[str], separator: str) -> bool:
    """Whether a text writes a quote in a cell as Spark does, and not twice.

    The first block decides in which the lines that have a backslash before a quote fit one way better than the other.
    """
    for block in (block for block in blocks if '\\"' in block):
        lines = pc.split_pattern_regex(texts([block]), _BREAK).flatten()
        lines = lines.filter(pc.match_substring(lines, '\\"'))
        vote = np.sign(_fit(lines, separator, r'(?:[^"\\]|\\.)*') - _fit(lines, separator, r'(?:[^"]|"")*')).sum()
        if vote:
            return bool(vote > 0)
    return False


def _fit(lines: pa.Array, separator: str, quoted: str) -> Ints:
    """2 for a line that is a row whose quoted cells fit `quoted`, 1 for one that can be part of a row, otherwise 0."""
    mark = re.escape(separator)
    cell = rf'(?:"{quoted}"|[^"{mark}]*)'
    part = rf'^(?:{quoted}|(?:(?:{quoted}"|{cell}){mark}(?:{cell}{mark})*)?(?:{cell}|"{quoted})|{quoted}")$'
    return np.asarray(has(lines, rf"^{cell}(?:{mark}{cell})*$").astype(int) + has(lines, part))


def with_doubled_quotes(blocks: Iterable[str]) -> Iterator[bytes]:
    """Spark's CSV as the standard kind, in UTF-8, in blocks of whole rows. `blocks` hold whole lines.

    Arrow's own `escape_char` will not do: it also acts outside quotes, where Spark leaves a backslash as it is.
    """
    held = b""
    for block in blocks:
        held += block.encode()
        data = np.frombuffer(held, np.uint8)
        place = np.arange(len(data))
        escaping = (place - np.maximum.accumulate(np.where(data == _BACKSLASH, -1, place))) % 2 == 1
        quoted = np.cumsum((data == _QUOTE) & ~np.append(False, escaping[:-1])) % 2 == 1
        end = int(place[~quoted & ((data == ord("\n")) | (data == ord("\r")))].max(initial=-1)) + 1
        end = end if quoted[-1] else len(data)
        escaped = np.where(escaping & quoted, np.append(data[1:], 0), 0)
        yield np.where(escaped == _QUOTE, np.uint8(_QUOTE), data)[:end][escaped[:end] != _BACKSLASH].tobytes()
        held = held[end:]
    yield held
