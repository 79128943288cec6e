"""Names in Chinese characters, of which very many share a transliteration."""

import re
import unicodedata
import zlib
from functools import cache
from string import ascii_uppercase
from typing import Any

import pyarrow as pa

from arealink.method.standardise.strings import each, has, on

HAN = r"\p{Han}"
_RUN = re.compile("[\u2e80-\u2fdf\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]+")
_MARK_LETTERS = 4


def with_marks(values: pa.Array) -> pa.Array:
    """Each run of such characters in its simplified form, and after it letters that stand for just those characters.

    Once transliterated, variants of one name are then equal, and two names that only sound alike are merely close.
    """
    return on(values, has(values, HAN), each(lambda value: _RUN.sub(_marked, value)))


def _marked(run: re.Match[str]) -> str:
    simple = "".join(map(_simplified, run[0]))
    number = zlib.crc32(simple.encode())
    return simple + "".join(ascii_uppercase[number // 26**k % 26] for k in range(_MARK_LETTERS))


@cache
def _simplified(character: str) -> str:
    return str(_converter().convert(unicodedata.normalize("NFKC", character)))


@cache
def _converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
