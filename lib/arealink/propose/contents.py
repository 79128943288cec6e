"""What one column holds, judged from its values and its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.standardise.dates import possible, split_dates
from arealink.method.standardise.placeholders import without_placeholders
from arealink.method.standardise.roles import STEPS, full_name, sex
from arealink.method.standardise.strings import blank, fold, has, sub
from arealink.method.tables import among, texts, to_numpy
from arealink.propose.hints import about_an_event, about_birth, hint, words_of
from arealink.spec.field import Field

PROFILED_ROWS = 20_000
_STREET = (
    r"\b(?:ST|STREET|RD|ROAD|AVE?|AVENUE|DR|DRIVE|LN|LANE|CT|COURT|PL|PLACE|WAY|CLOSE|CRESCENT|CIRCUIT|BLVD|HWY|TERRACE"
    r"|RUE|CHEMIN|ALLEE|CALLE|AVENIDA|PLAZA|VIA|VIALE|PIAZZA|CORSO|RUA|UL|ULICA)\b"
    r"|(?:STRASSE|STR|WEG|GASSE|PLATZ|STRAAT|LAAN|GATAN|VAGEN|VEJ|GADE)\b"
)
_BUSINESS = r"\b(?:INC|LLC|LTD|LIMITED|CORP|CORPORATION|CO|COMPANY|GMBH|AG|PLC|SA|SRL|SARL|BV|GROUP|SERVICES)\b"
_LETTERS = r"^[A-Z][A-Z .,'`-]*$"
NO_YEAR = r"^(?:0+|-[19]|9999)$"
_HASHED = (
    "row",
    "id",
    "household",
    "name",
    "full_name",
    "given_name",
    "surname",
    "identifier",
    "email",
    "phone",
    "address",
    "street",
    "town",
    "postcode",
)
_NAMES = ("given_name", "surname", "middle_name", "other_name")


@dataclass(frozen=True)
class Column:
    """A column's sampled values, folded, as `codes` into `values`; -1 is missing."""

    name: str
    position: int
    codes: Ints
    values: pa.Array
    counts: Ints

    @staticmethod
    def of(name: str, position: int, cells: pa.ChunkedArray) -> "Column":
        folded = without_placeholders(cells.combine_chunks()[:PROFILED_ROWS], Field(role="number"))
        coded = sub(folded, r"^(\d+)\.0$", r"\1").dictionary_encode()
        codes = to_numpy(coded.indices, -1).astype(np.int64)
        return Column(name, position, codes, coded.dictionary, np.bincount(codes + 1, minlength=1)[1:])

    @cached_property
    def hint(self) -> str | None:
        return hint(self.name)

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def distinct(self) -> int:
        return len(self.values)

    def share(self, test: str | Flags) -> float:
        """Of the filled rows, those that fit a pattern, or whose value is flagged."""
        return float(self.counts[has(self.values, test) if isinstance(test, str) else test].sum() / max(self.filled, 1))

    @cached_property
    def hashed(self) -> bool:
        """Whether its values are digests, in hexadecimal or base 64, which are alike only if they are equal."""
        return self.share(r"^(?:[0-9A-F]{32,128}|[0-9A-Z+/_-]{22,86}==?)$") > 0.9

    @cached_property
    def numbers(self) -> Floats:
        """Each row's value if it is a plain number, otherwise NaN."""
        plain = blank(self.values, ~has(self.values, r"^-?\d{1,15}(\.\d+)?$"))
        return np.append(to_numpy(plain.cast(pa.float64()), np.nan), np.nan)[self.codes]

    def between(self, low: float, high: float) -> float:
        return float(((self.numbers >= low) & (self.numbers <= high)).sum() / max(self.filled, 1))

    @cached_property
    def years(self) -> Ints:
        """The year of each value that is a date with a month, otherwise 0."""
        readings = split_dates(self.values, 2049).readings.values()
        years = [np.where(possible(each) & (each % 10_000 > 100), each // 10_000, 0) for each in readings]
        return np.asarray(np.max(years, axis=0))

    def known(self, word: str) -> tuple[float, float]:
        """The shares whose "first" or "last" word is a known given name, and a known surname."""
        chosen = sub(full_name(self.values), " .*" if word == "first" else ".* ", "")
        given, surnames = (self.share(to_numpy(pc.is_in(chosen, value_set=names))) for names in _known_names())
        return given, surnames


def recognise(column: Column) -> str:
    """A role or a kind of column. The name decides where the values allow it, and otherwise the values do."""
    named = column.hint
    if column.hashed:
        return "category" if named not in _HASHED else "full_name" if named == "name" else named
    dated = column.share(r"\d") > 0.8 and column.share(column.years > 0) > 0.85
    if dated and (about_birth(column.name) or named == "birth_date"):
        return "birth_date"
    if named in ("address", "street") and column.share("[A-Z]{2}") > 0.5:
        return _street_or_address(column) or ("street" if named == "street" else "address_line")
    if named == "birth_date" and _years(column) > 0.9:
        return "year"
    if named == "birth_date" and column.share(r"^\d{5}$") > 0.5:  # a spreadsheet's day numbers
        return "birth_date"
    if named in ("name", "full_name") and column.share(_LETTERS) > 0.6:
        return _by_words(column, named=True)
    if re.fullmatch("n[or]|num(ber)?", words_of(column.name)) and column.distinct < column.filled / 2:
        return "number"
    if named == "birthplace" and _by_values(column) != "category" and column.share("[A-Z]{3}") > 0.5:
        return "text"
    if named is not None and _allows(column, named):
        return named
    if dated and named is None and (column.share(r"^\d{6}$") < 0.5 or column.share(column.years > 0) > 0.98):
        first, last = np.quantile(np.repeat(column.years, column.counts * (column.years > 0)), [0.05, 0.95])
        # People are born on every day of several decades, where elections and enrolments have a few days each.
        scattered = np.median(np.repeat(column.counts, column.counts)) <= 1 + column.filled / 200
        return "birth_date" if last - first >= 25 and scattered and not about_an_event(column.name) else "date"
    return "date" if dated and column.share(r"^\d{6}$") < 0.5 else _by_values(column)


def _allows(column: Column, kind: str) -> bool:
    ranges = {"age": (0, 125), "month": (1, 12), "day": (1, 31), "latitude": (-90, 90), "longitude": (-180, 180)}
    if kind in ranges:
        named = column.share("^[A-Z]{3,10}$") if kind == "month" else 0
        return column.between(*ranges[kind]) + named > 0.8
    if kind == "year":
        return _years(column) > 0.8 or (about_birth(column.name) and column.between(0, 99) > 0.8)
    if kind in (*_NAMES, "business_name", "town"):
        return column.share("[A-Z]") > 0.6
    patterns = {"phone": r"(\d\D*){6}", "postcode": r"^.{0,4}\d.{0,8}$", "house_number": r"\d", "email": "@"}
    if kind in patterns:
        return column.share(patterns[kind]) > 0.6
    if kind == "sex":
        return bool(np.sort(column.counts)[-4:].sum() > 0.9 * column.filled)
    if kind in ("row", "id"):
        return column.share("[A-Z]{3} [A-Z]{2}") < 0.5
    if kind == "suffix":
        return column.share(r"^\W*(?:[JS]N?R|JUNIOR|SENIOR|I[IV]+|[234][NRT][DH])\b") > 0.5
    if kind == "category":
        return column.distinct <= 200
    return kind in ("household", "identifier", "area", "birthplace", "unit", "initial")


def _years(column: Column, earliest: int = 1000) -> float:
    """The share of the values that can be years, among those that are not a filler for none."""
    return column.between(earliest, 2100) / max(1 - column.share(NO_YEAR), 1e-9)


def _by_values(column: Column) -> str:
    share, distinct = column.share, column.distinct
    if share(among(sex(column.values), ["M", "F"])) > 0.9 and distinct > 1:
        return "sex"
    if share(r"^[A-Z]\.?$") > 0.9 and distinct > 12:
        return "initial"
    if share("@") > 0.8:
        return "email"
    if share(r"^[(\[]?-?\d+\.\d{3,}[,; ]+-?\d+\.\d{3,}[)\]]?$") > 0.8:
        return "coordinates"
    if share(r"^-?\d+\.\d{4,}$") > 0.8 and column.between(-180, 180) > 0.95:
        return "degrees"
    if share(r"^\d+$") > 0.9 and (kind := _by_range(column)):
        return kind
    if (
        share(r"^(?:[A-Z]{1,2}\d[A-Z\d]{0,2} ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}|\d{2,5}-\d{3,4})$")
        > 0.7
    ):
        return "postcode"
    if share(r"^[+(]?(?:\d[ ()./-]*){9,14}$") > 0.8 and share(r"^\+|\(|^\d{3}\D\d{3}\D\d{4}$|^0\d+ ") > 0.5:
        return "phone"
    if share(r"^(?:APT|APARTMENT|UNIT|FLAT|SUITE|STE|#)\W*\w+$") > 0.4:
        return "unit"
    if kind := _street_or_address(column):
        return kind
    if share(_LETTERS) > 0.8:
        return _by_words(column, named=False)
    if distinct > column.filled / 4 and share(r"^(?:\S*\d\S*|[\d ]+)$") > 0.8 and share(".{6}") > 0.8:
        return "identifier"
    if share(r"^[-$]?[\d.,]+[A-Z]?$") > 0.9 and distinct > 30 and share(r"^0\d") < 0.05:
        return "number"
    return "text" if distinct > 50 and share("[A-Z]{3}") > 0.5 else "category"


def _by_range(column: Column) -> str | None:
    distinct, even = column.distinct, column.counts.max() < 0.2 * column.filled
    if _years(column, 1850) > 0.95 and distinct > 15:
        return "year"
    if even and column.between(1, 12) > 0.95 and distinct >= 12:
        return "month"
    if even and column.between(1, 31) > 0.95 and column.between(21, 31) > 0.2 and distinct >= 28:
        return "day"
    if distinct > 5 and max(column.share(rf"^\d{{{length}}}$") for length in (4, 5, 6)) > 0.9:
        most = 0.9 * column.filled if column.share(r"\d{6}") > 0.5 else column.filled
        return "postcode" if distinct < most else "identifier"
    return None


def _street_or_address(column: Column) -> str | None:
    numbered = column.share(r"^\d+[A-Z]?,? .*[A-Z]{2}|[A-Z]{2}\.?,? \d+ ?[A-Z]?(?:,|$)")
    streets = column.share(_STREET)
    if numbered > 0.6 and (streets > 0.2 or column.hint or column.distinct > 200):
        return "address"
    return "street" if streets > 0.35 else None


def _by_words(column: Column, *, named: bool) -> str:
    """Of a column of letters. `named` says that its heading calls it a name."""
    # A few values, however often mistyped, hold nearly all of a category's rows.
    if not named and np.sort(column.counts)[-min(25, column.filled // 4) :].sum() > 0.93 * column.filled:
        return "category"
    if not named and max(column.share(f"^.{{{length}}}$") for length in (2, 3)) > 0.95:  # names are not of one length
        return "category"
    if column.share(_BUSINESS) > 0.15:
        return "business_name"
    (given, surname), (last_given, last_surname) = column.known("first"), column.known("last")
    if column.share(r"\w[ ,]+\w") > 0.7:
        return "full_name" if named or max(given + last_surname, surname + last_given) > 0.7 else "text"
    if named or max(given, surname) > 0.3:
        return "given_name" if given > surname else "surname"
    return "text"


@cache
def _known_names() -> tuple[pa.Array, pa.Array]:
    """Given names and surnames, from all of Faker's languages."""
    people = import_module("faker.providers.person")
    providers = [import_module(f"{people.__name__}.{each.name}").Provider for each in iter_modules(people.__path__)]

    def listed(prefix: str) -> pa.Array:
        lists = (getattr(each, prefix + ending, ()) for each in providers for ending in ("", "_female", "_male"))
        names = {name for names in lists if not isinstance(names, property) for name in names}
        return STEPS["given_name"](fold(texts([name for name in names if name.isascii() or max(name) < "\u0530"])))

    return listed("first_names"), listed("last_names")


def together(key: Ints, other: Ints, unless: Sequence[Ints] = ()) -> float:
    """Cohen's kappa for agreeing on `other`, among rows that share a `key`: 1 if the key settles it, 0 if by chance.

    Rows that also share one of `unless` do not count. It is NaN where too few rows do.
    """
    rows = np.flatnonzero((key >= 0) & (other >= 0))
    rows = rows[np.argsort(key[rows], kind="stable")]
    shared = key[rows[1:]] == key[rows[:-1]]
    for codes in unless:
        shared &= codes[rows[1:]] != codes[rows[:-1]]
    if shared.sum() < 20:
        return float("nan")
    u = ((np.bincount(other[rows]) / len(rows)) ** 2).sum()
    return float(((other[rows[1:]] == other[rows[:-1]])[shared].mean() - u) / max(1 - u, 1e-9))


def joint(first: Ints, second: Ints) -> Ints:
    """A code for each two codes, or -1 where either is."""
    both = (first >= 0) & (second >= 0)
    codes = np.full(len(first), -1)
    codes[both] = np.unique(first[both] * (second.max() + 1) + second[both], return_inverse=True)[1]
    return codes
