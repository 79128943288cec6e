"""One part of a full name or a one-line address, by nameparser and usaddress.

Both are slow, and know only so many words. So each word that the parser does not know gives way to a stand-in that
looks the same to the parser, and only the distinct shapes that remain are parsed.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Ints
from arealink.method.grouping import spread, starts_run
from arealink.method.standardise.name_order import NameOrder
from arealink.method.standardise.strings import blank, distinct, each, has, sub
from arealink.method.tables import take, text_bytes, texts, to_numpy

NAME_PARTS = {"given": "given", "middle": "middle", "surname": "family", "nickname": "nickname"}
"""With nameparser's word for each."""
SECOND_PARTS = {"given": "other given", "surname": "other surname"}
"""The second value of a part of a name: a nickname or else the first middle name, and the word before the surname."""
_NAME_WORD_KINDS = ("title", "suffix", "particle", "conjunction", "bound_given", "bound_second", "relation", "name")
"""Those of nameparser's vocabulary that bear on parsing."""
_ADDRESS_LABELS = {
    "house_number": ("AddressNumber",),
    "street": ("StreetName", "USPSBox"),
    "unit": ("OccupancyIdentifier", "SubaddressIdentifier"),
    "town": ("PlaceName",),
    "postcode": ("ZipCode",),
}
_REMEMBERED = 1 << 17  # the fields that take the other parts ask for the same shapes next

Part = tuple[str, list[tuple[int, str]]]
"""Its text, and the parser's tokens that it is made of, each with where it starts in the whole."""


@dataclass(frozen=True)
class _Shaped:
    """Texts, each as one of a few shapes."""

    shapes: list[str]
    codes: Ints
    """Each text's shape."""
    starts: Ints
    """Where each text's shape starts, if all the texts' shapes are written end to end."""
    places: Ints
    """For each character of that, where in `data` the bytes that it stands for start. They end where the next's do."""
    data: Array


def part_of(values: pa.Array, part: str, order: NameOrder | None = None) -> pa.Array:
    """That part of each folded text, or null. Names are first put in one `order`, if it is given."""
    if part in SECOND_PARTS.values():
        middle = part_of(values, "middle", order)
        word = sub(middle, r" .*" if part == SECOND_PARTS["given"] else r".* ", "")
        word = blank(word, has(word, r"^.\.?$"))
        return pc.coalesce(part_of(values, "nickname", order), word) if part == SECOND_PARTS["given"] else word
    stand_in, parse = (_name_word, _name) if part in NAME_PARTS else (_address_word, _address)
    shaped = _shaped(*(each.tobytes() for each in _own_bytes(values)), stand_in, order)
    parts = [parse(shape)[part] for shape in shaped.shapes]
    ends, letters = text_bytes(texts([text for text, _ in parts]))
    sources = np.array([place for found in parts for place in _sources(*found)], np.int64)
    lengths = np.diff(ends)[shaped.codes]
    row, place = spread(lengths)
    place += ends[shaped.codes][row]
    # A character that the parser added stands for itself, and any other for some bytes of the text.
    added, at = sources[place] < 0, shaped.starts[row] + sources[place]
    first = np.where(added, len(shaped.data) + place, shaped.places[at])
    widths = np.where(added, 1, shaped.places[at + 1] - first)
    character, byte = spread(widths)
    found = np.append(shaped.data, letters)[first[character] + byte]
    return blank(_strings(_ends(widths)[_ends(lengths)], found), lengths == 0)


def _own_bytes(values: pa.Array) -> tuple[Array, Array]:
    offsets, data = text_bytes(values)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def _ends(lengths: Ints) -> Ints:
    return np.append(0, np.cumsum(lengths))


def _strings(offsets: Ints, data: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


@lru_cache(4)  # the fields that take the other parts ask for the same texts next
def _shaped(offset_bytes: bytes, text: bytes, stand_in: Callable[[str], str], order: NameOrder | None) -> _Shaped:
    """`stand_in` has each word between spaces and commas. If it shortens one, its last letter stands for the rest."""
    values = _strings(np.frombuffer(offset_bytes, np.int32), np.frombuffer(text, np.uint8))
    offsets, data = _own_bytes(order.arrange(values) if order else values)
    breaks = np.append(starts_run((data == ord(" ")) | (data == ord(","))), True)
    breaks[offsets] = True
    words = pc.dictionary_encode(_strings(word_starts := np.flatnonzero(breaks), data))
    ends, changed = text_bytes(take(each(stand_in)(words.dictionary), to_numpy(words.indices)))
    word, letter = spread(np.diff(ends))
    starts = ends[np.searchsorted(word_starts, offsets)]
    codes, shapes = distinct(_strings(starts, changed[: ends[-1]]))
    places = np.append(word_starts[word] + letter, len(data)).astype(np.int32)
    return _Shaped([shape or "" for shape in shapes.to_pylist()], codes, starts, places, data)


def _sources(text: str, tokens: list[tuple[int, str]]) -> list[int]:
    """Where in the whole each character of a part comes from, or -1."""
    sources: list[int] = []
    unused = list(tokens)
    while len(sources) < len(text):
        if fitting := [token for token in unused if text.startswith(token[1], len(sources))]:
            start, word = max(fitting, key=lambda token: len(token[1]))
            unused.remove((start, word))
            sources += range(start, start + len(word))
        else:
            sources.append(-1)
    return sources


def _name_word(word: str) -> str:
    return "QAQ" if len(word) > 2 and word.isalpha() and word not in _name_words() else word


@cache
def _name_words() -> frozenset[str]:
    import nameparser

    lexicon = nameparser.Lexicon.default()
    entries = [entry.upper() for kind in _NAME_WORD_KINDS for entry in lexicon.words(kind=kind)]
    suffixes = [re.sub(r"\W", "", entry.upper()) for entry in lexicon.words(kind="suffix")]
    pieces = (word[i:j] for word in suffixes for i, j in combinations(range(len(word) + 1), 2))  # PH D is PHD
    return frozenset(
        [*" ".join(entries).split(), *(re.sub(r"\W", "", entry) for entry in entries), *pieces, "VII", "VIII"]
    )


@lru_cache(_REMEMBERED)
def _name(shape: str) -> dict[str, Part]:
    import nameparser

    parsed = nameparser.parse(shape)
    return {
        part: (
            getattr(parsed, role),
            [(t.span.start, t.text) for t in parsed.tokens if t.role.value == role and t.span],
        )
        for part, role in NAME_PARTS.items()
    }


def _address_word(word: str) -> str:
    """Of a number the parser sees the length and the closing zeros; of an unknown word, the length and any vowel."""
    if word.isdigit():
        return ("1" * len(word.rstrip("0"))).ljust(len(word), "0")
    if len(word) < 3 or not word.isalpha() or word in _address_words():
        return word
    return ("QA" if re.search("[AEIOU]", word[1:]) else "QQ").ljust(len(word), "Q")


@cache
def _address_words() -> frozenset[str]:
    import usaddress

    weighed = re.findall(rb"word:([a-z]+)", Path(usaddress.MODEL_PATH).read_bytes())
    return frozenset(
        word.upper() for word in (*map(bytes.decode, weighed), *usaddress.DIRECTIONS, *usaddress.STREET_NAMES)
    )


@lru_cache(_REMEMBERED)
def _address(shape: str) -> dict[str, Part]:
    import usaddress

    tagged, end = [], 0
    for word, label in usaddress.parse(shape):
        end = shape.find(word, end) + len(word)
        tagged.append((label, end - len(word), word))
    parts = {}
    for part, labels in _ADDRESS_LABELS.items():
        own = [(start, word) for label, start, word in tagged if label.startswith(labels)]
        parts[part] = " ".join(word for _, word in own).strip(",;"), [(at, word.rstrip(",;")) for at, word in own]
    return parts
