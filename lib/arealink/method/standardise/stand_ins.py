"""What a name says besides the name: a generation, or that it only stands in for one.

A record's `suffixes` are three small numbers, each 0 where its names do not say: its generation (Sr. is 1, Jr. and II
are 2), a newborn's place in a multiple birth (A or 1 is 1), and a newborn's sex.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Flags
from arealink.method.standardise.roles import words
from arealink.method.standardise.strings import Column, distinct, fold, has
from arealink.method.tables import take, texts, to_numpy

GENERATION, NEWBORN = slice(0, 1), slice(1, 3)
NAME_ROLES = ("given_name", "surname", "full_name", "suffix")
_GENERATIONS = ("SR|SNR|SENIOR", "JR|JNR|JUNIOR|II|2ND", "III|3RD", "IV|4TH")
_BOY, _GIRL = "BOY|MALE", "GIRL|FEMALE"
_NEWBORN = (
    rf"\b(?:(?:BABY|INFANT|NEWBORN|TWIN) ?(?:{_BOY}|{_GIRL})[A-D1-4]?|(?:BABY|INFANT|TWIN|BOY|GIRL) [A-D1-4])\b"
    "|^NEWBORN$"
)
_BIRTH_ORDER = ("A|1|ONE", "B|2|TWO", "C|3|THREE", "D|4|FOUR")
_NOBODY = (
    r"^(?:(?:JOHN|JANE|BABY)(?: \w)? DOE|DOE (?:JOHN|JANE)|TEST (?:TEST|PATIENT|PERSON|USER)|PATIENT TEST)(?: ?\d+)?$"
)


def read_suffixes(role: str, columns: Sequence[Column]) -> tuple[Array, Flags]:
    """From a field's columns as they are written: `suffixes` [rows, 3], and the rows that name a newborn."""
    suffixes = np.zeros((len(columns[0]), 3), np.int8)
    newborn = np.zeros(len(suffixes), bool)
    for codes, values in map(distinct, columns):
        values, own = fold(values), np.zeros((len(values), 3), np.int8)
        # JUNIOR and SENIOR are also names, and II alone is a surname, so only a suffix column is taken at its word.
        rows = np.flatnonzero(
            has(values, r"\W(?:[JS]N?R|I[IV]|[234][NRT])|BABY|INFANT|NEWBORN|TWIN|BOY|GIRL") | (role == "suffix")
        )
        if not len(rows):
            continue
        marked, unnamed = take(values, rows), np.zeros(len(values), bool)
        for number, spellings in enumerate(_GENERATIONS, 1):
            short = spellings.replace("|SENIOR", "").replace("|JUNIOR", "")
            pattern = (
                rf"^\W*(?:{spellings})\b" if role == "suffix" else rf"\w[ ,.]+(?:{short})\.?(?:,|$| (?:ESQ|PH|M\.?D))"
            )
            own[rows[has(marked, pattern)], 0] = number
        unnamed[rows] = has(marked := words(marked), _NEWBORN)
        for number, spellings in enumerate(_BIRTH_ORDER, 1):
            own[rows[has(marked, rf"(?:BABY|INFANT|NEWBORN|TWIN|{_BOY}|{_GIRL}) ?(?:{spellings})\b")], 1] = number
        for number, spellings in enumerate((_BOY, _GIRL), 1):
            own[rows[has(marked, rf"(?:\b|BABY|INFANT|TWIN)(?:{spellings})")], 2] = number
        own[:, NEWBORN] *= unnamed[:, None]
        if own.any() or unnamed.any():
            suffixes, newborn = np.maximum(suffixes, own[codes]), newborn | unnamed[codes]
    return suffixes, newborn


def names_nobody(given: pa.Array | None, surname: pa.Array | None, full: pa.Array | None, rows: int) -> Flags:
    """The rows whose standardised names are a stand-in for an unknown person, such as JOHN DOE."""
    nobody = np.zeros(rows, bool)
    if full is not None:
        nobody |= np.append(has(full.dictionary, _NOBODY), False)[to_numpy(full.indices, -1)]
    if given is not None and surname is not None:
        likely = np.append(has(surname.dictionary, r"^(?:DOE|TEST|PATIENT|PERSON|USER) ?\d*$"), False)
        some = np.flatnonzero(likely[to_numpy(surname.indices, -1)])
        parts = (take(name, some).dictionary_decode() for name in (given, surname))
        nobody[some] |= has(pc.binary_join_element_wise(*parts, texts([" "])[0]), _NOBODY)
    return nobody
