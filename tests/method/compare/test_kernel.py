"""The kernel against a plain double loop over jellyfish."""

import math
import random
import string
import sys
from collections import Counter
from types import SimpleNamespace

import jellyfish
import numpy as np
import pyarrow as pa
import pytest
import textdistance
from hypothesis import example, given, settings
from hypothesis import strategies as st
from nicknames import NickNamer

from arealink.method.compare import encode as encoding
from arealink.method.compare.comparer import Comparer, crossed, listed, tiled
from arealink.method.compare.layout import lay_out
from arealink.method.compare.rarity import split_words, with_rarity
from arealink.method.estimate.table import Columns
from arealink.method.frequency import count_values
from arealink.method.mixture import MISSING
from arealink.method.standardise import Reading, standardise
from arealink.spec.linkage import Spec

NICKNAMES = {(a.upper(), b.upper()) for a, shorts in NickNamer().nickname_lookup.items() for b in shorts}


def shared_words(a, b):
    return sum((Counter(a.split()) & Counter(b.split())).values())


TEXT_TESTS = {
    "exact": lambda a, b, _: a == b,
    "typo": lambda a, b, _: max(len(a), len(b)) > 1 and jellyfish.damerau_levenshtein_distance(a, b) == 1,
    "jaro_winkler": lambda a, b, least: jellyfish.jaro_winkler_similarity(a, b) >= least,
    "edits": lambda a, b, most: jellyfish.levenshtein_distance(a, b) <= most,
    "nickname": lambda a, b, _: (a, b) in NICKNAMES or (b, a) in NICKNAMES,
    "initial": lambda a, b, _: a == b[0] or b == a[0],
    "phonetic": lambda a, b, _: jellyfish.metaphone(a) == jellyfish.metaphone(b) != "",
    "double": lambda a, b, _: shared_words(a, b) == min(len(a.split()), len(b.split())),
    "tokens": lambda a, b, least: shared_words(a, b) / max(len(a.split()), len(b.split())) >= least,
    "strcmp95": lambda a, b, least: textdistance.strcmp95(a, b) >= least,
    "prefix": lambda a, b, least: min(len(a), len(b)) >= least and a.startswith(b[: int(least)]),
    "swapped": lambda *_: False,
}


def text_level(field, a, b):
    if a is None or b is None:
        return "missing"
    return next((t.name for t in field.tests if TEXT_TESTS[t.test](a, b, t.threshold)), "different")


def compare(fields, left, right):
    """Each field's level for every pair, left by right, from standardised columns."""
    layout = lay_out(Spec.model_validate({"fields": fields, "passes": [[]], "right": {}}))
    records = pa.concat_tables([encode(layout, left, "left"), encode(layout, right, "right")])
    lefts = len(next(iter(left.values())))
    found = Comparer(layout, records).every(crossed(np.arange(lefts), np.arange(lefts, len(records))))
    levels = Columns(layout).levels(found.pattern)[np.lexsort((found.right, found.left))]
    return layout, {
        field.name: ["missing" if level == MISSING else field.levels[level] for level in levels[:, f]]
        for f, field in enumerate(layout.fields)
    }


def encode(layout, values, side):
    return encoding.encode(layout, {name: [own] for name, own in values.items()}, side)


def coded(values):
    return pa.array(values, pa.string()).dictionary_encode()


def check_text(field, left, right):
    layout, found = compare({"x": field}, {"x": coded(left)}, {"x": coded(right)})
    assert found["x"] == [text_level(layout.fields[0].field, a, b) for a in left for b in right]


def words(alphabet, longest):
    return st.text(alphabet, max_size=longest).map(lambda text: " ".join(text.split()) or None)


LEVELS = st.lists(
    st.sampled_from(
        ["typo", "initial", "phonetic", "double", "nickname", "edits 1", "edits 2.5", "edits 20", "tokens 0.5"]
    )
    | st.sampled_from(["prefix 2", "prefix 5"])
    | st.builds("{} 0.{:02}".format, st.sampled_from(["jaro_winkler", "strcmp95"]), st.integers(1, 99)),
    unique=True,
    min_size=1,
    max_size=20,
)
FAMILIES = st.sampled_from(
    [("AB", 8), ("ABC ", 12), ("0123456789QXZ-", 6), ("AEIKLMNRST V", 9), ("AEIOY1Q", 30), ("ABCD ", 150)]
)
VALUES = FAMILIES.flatmap(lambda family: st.lists(words(*family), min_size=2, max_size=24))


@settings(max_examples=300)
@given(LEVELS, VALUES)
@example(["strcmp95 0.01"], ["A", "E", "AB", "EB"])
@example(["nickname", "initial"], ["BILL", "WILLIAM", "W", "PEGGY", "MARGARET", None])
@example(["jaro_winkler 0.95"], ["AB" * 31, "AB" * 30 + "BA", "AB" * 31 + "A", "BA" * 32, "AB" * 400])
def test_text_levels_equal_a_double_loop(levels, values):
    check_text({"role": "text", "levels": levels}, values, values[::-1])


@given(st.lists(words("ABCDE", 10).filter(bool), min_size=2, max_size=2, unique=True))
def test_a_value_exactly_on_a_threshold_passes_and_one_just_under_fails(values):
    for test, function in (("jaro_winkler", jellyfish.jaro_winkler_similarity), ("strcmp95", textdistance.strcmp95)):
        for least in (function(*values), math.nextafter(function(*values), 2)):
            if 0.01 <= least <= 1:
                check_text({"role": "text", "levels": [f"{test} {least!r}"]}, values, values)


@pytest.mark.parametrize("longest", [4, 9, 17, 33, 64])
def test_many_near_texts_across_several_lanes_equal_a_double_loop(longest):
    rng = random.Random(longest)
    values = ["".join(rng.choices("AEIMNRST01 ", k=longest))]
    while len(values) < 70:
        text, at = rng.choice(values), rng.randrange(longest)
        slip = rng.choice(["", rng.choice("AEOUQ1 "), text[at : at + 2][::-1]])
        values.append(text[:at] + slip + text[at + rng.randrange(3) :])
    values = [" ".join(value.split()) or None for value in values]
    for levels in (
        ["typo", "edits 2", "jaro_winkler 0.95", "strcmp95 0.93", "double", "edits 5", "tokens 0.5"],
        ["jaro_winkler 0.97", "jaro_winkler 0.9"],
        ["jaro_winkler 0.75"],
    ):
        check_text({"role": "text", "levels": levels}, values, values[::-1])


@given(st.lists(st.text(st.characters(codec="utf-8", max_codepoint=0x4E20), max_size=8), min_size=2, max_size=12))
@example(["José", "JOSE\u0301", " jose ", "Жозе", "李", "Straße", "STRASSE"])
def test_unicode_is_folded_and_then_compared(raw):
    field = Spec.model_validate({"fields": {"x": "surname"}, "passes": [[]]}).fields["x"]
    values = standardise(field, Reading("x", None), [pa.array(raw)])[0].to_pylist()
    check_text("surname", values, values)


def test_the_census_bureau_comparator_is_a_level():
    names = ["SHACKLEFORD", "SHACKELFORD", "DUNNINGHAM", "CUNNIGHAM", "JON", "JOHN", "JAN", None]
    check_text({"role": "text", "levels": ["strcmp95 0.95", "typo", "strcmp95 0.85"]}, names, names)


def test_strcmp95_credits_just_the_characters_that_the_reference_does():
    values = [f"PQ-{character}" for character in string.ascii_uppercase + string.digits]
    check_text({"role": "text", "levels": ["strcmp95 0.9"]}, values, values)


def test_a_python_similarity_is_asked_once_and_in_order_for_each_pair_of_values(monkeypatch):
    asked = []
    monkeypatch.setitem(sys.modules, "longer", SimpleNamespace(by=lambda a, b: asked.append((a, b)) or len(a) - len(b)))
    field = {"role": "text", "function": "longer:by", "levels": ["function 2", "typo", "function 1"]}
    rng = random.Random(0)
    values = [rng.choice([None, "A", "AB", "CD", "ABC", "WXYZ", "ABCDEF"]) for _ in range(900)]
    layout = lay_out(Spec.model_validate({"fields": {"x": field}, "passes": [[]]}))
    comparer = Comparer(layout, encode(layout, {"x": coded(values)}, "left"))
    rows = np.random.default_rng(0).permutation(len(values))
    pairs = tiled(rows, rows[::-1], np.array([[0, 3, 0, 2], [3, 4, 2, 45], [4, 404, 45, 50], [404, 440, 50, 450]]))
    answers = comparer.similarities(pairs)
    assert len(asked) == len(set(asked)) == 6 * 5
    counted = comparer.count(pairs, answers)
    monkeypatch.setattr("arealink.method.compare.similarities.PAIRS_AT_ONCE", 20)
    assert np.array_equal(comparer.similarities(pairs), answers)

    asked.clear()
    (found,), tests = comparer.pick(pairs, counted.key, answers), layout.fields[0]
    monkeypatch.setitem(TEXT_TESTS, "function", lambda a, b, least: len(a) - len(b) >= least)
    levels = ["missing" if k == MISSING else tests.levels[k] for k in Columns(layout).levels(found.pattern)[:, 0]]
    assert levels == [
        text_level(tests.field, values[a], values[b]) for a, b in zip(found.left, found.right, strict=True)
    ]
    assert len(levels) == 6 + 43 + 2_000 + 14_400 and not asked


def test_blocks_larger_than_a_tile_and_patterns_wider_than_64_bits_are_counted_exactly():
    rng = np.random.default_rng(0)
    columns = {f"f{k}": rng.choice(["ANN", "ANNE", "BOB", None], 900, p=[0.85, 0.05, 0.05, 0.05]) for k in range(20)}
    fields = {name: {"role": "text", "levels": ["typo"], "frequency": False} for name in columns}
    layout = lay_out(Spec.model_validate({"fields": fields, "passes": [[]]}))
    comparer = Comparer(layout, encode(layout, {name: coded(column) for name, column in columns.items()}, "left"))
    pairs = crossed(np.arange(450), np.arange(450, 900))
    counted = comparer.count(pairs)

    code = np.array([[["ANN", "ANNE", "BOB", None].index(v) for v in column] for column in columns.values()]).T
    table = np.array([[1, 2, 0, MISSING], [2, 1, 0, MISSING], [0, 0, 1, MISSING], [MISSING] * 4], np.uint8)
    expected = Counter(map(bytes, table[code[:450, None], code[None, 450:]].reshape(-1, 20)))
    assert Counter(map(bytes, Columns(layout).levels(counted.pattern).repeat(counted.count, axis=0))) == expected

    (picked,) = comparer.pick(pairs, counted.key[:50])
    assert np.array_equal(np.bincount(picked.key_row), counted.count[:50])
    assert np.array_equal(comparer.every(listed(picked.left, picked.right)).pattern, counted.pattern[picked.key_row])


def test_swapped_names_count_once():
    left = {"first": coded(["MARY"]), "last": coded(["JONES"])}
    right = {"first": coded(["JONES", "JONES", "MARY", "PAUL"]), "last": coded(["MARY", "MRAY", "JONES", "SMITH"])}
    found = compare({"first": "given_name", "last": "surname"}, left, right)[1]
    assert found["first"] == ["swapped", "swapped", "exact", "different"]
    assert found["last"] == ["missing", "missing", "exact", "different"]


def test_a_swap_touches_no_other_pair():
    rng, names = random.Random(0), [None, "ADAM", "BRUCE", "CLIFF", "DEXTER"]
    people = [(rng.choice(names), rng.choice(names)) for _ in range(75)]
    columns = dict(zip(("first", "last"), map(coded, zip(*people, strict=True)), strict=True))
    found = compare({"first": {"role": "given_name", "levels": ["swapped"]}, "last": "surname"}, columns, columns)[1]

    def expected(a, b):
        levels = tuple(
            "missing" if None in two else "exact" if len({*two}) == 1 else "different" for two in zip(a, b, strict=True)
        )
        return ("swapped", "missing") if {*levels} == {"different"} and (a[0] == b[1] or a[1] == b[0]) else levels

    assert list(zip(found["first"], found["last"], strict=True)) == [expected(a, b) for a in people for b in people]


def date_level(a, b):
    if a is None or b is None:
        return "missing"
    known = [x == y for x, y in zip(a, b, strict=True) if x and y]
    whole, year = len(known) == 3, a[0] == b[0] != 0
    digits = ["{:04}{:02}{:02}".format(*date) for date in (a, b)]
    tests = {
        "exact": whole and a == b,
        "partial": known == [True, True],
        "day_month_swapped": whole and a == (b[0], b[2], b[1]),
        "january_first": year and (1, 1) in (a[1:], b[1:]),
        "typo": whole and sum(known) == 2 and jellyfish.damerau_levenshtein_distance(*digits) == 1,
        "one_part": whole and sum(known) == 2,
        "year": year,
        "near_year": a[0] and b[0] and abs(a[0] - b[0]) <= 2,
        "missing": all(known),
    }
    return next((name for name, passed in tests.items() if passed), "different")


DATES = st.tuples(
    st.sampled_from([0, 1958, 1985, 1986, 1987, 1988, 1895, 2085]),
    st.sampled_from([0, 1, 2, 3, 10, 12]),
    st.sampled_from([0, 1, 2, 3, 12, 21, 31]),
).map(lambda date: date if any(date) else None)


@settings(max_examples=100)
@given(st.lists(DATES, min_size=10, max_size=40))
def test_date_levels_equal_a_double_loop(dates):
    column = {"x": pa.array([date and date[0] * 10_000 + date[1] * 100 + date[2] for date in dates], pa.int32())}
    assert compare({"x": "birth_date"}, column, column)[1]["x"] == [date_level(a, b) for a in dates for b in dates]


def test_ages_agree_after_the_gap_between_the_files():
    left, right = {"x": pa.array([30.0])}, {"x": pa.array([40.0, 39, 41, 43, 44, 30, None])}
    expected = ["exact", "within 1", "within 1", "within 3", "different", "different", "missing"]
    assert compare({"x": {"role": "age", "gap": 10}}, left, right)[1]["x"] == expected


def test_a_decimal_on_its_tolerance_agrees_and_zero_is_a_value():
    left, right = {"x": pa.array([0.1, 0.0])}, {"x": pa.array([0.4, 0.41, -0.2, 0.0])}
    near, far = "within 0.3", "different"
    found = compare({"x": {"role": "number", "levels": [near]}}, left, right)[1]["x"]
    assert found == [near, far, near, near, far, far, near, "exact"]


@pytest.mark.parametrize(
    ("a", "b", "km"),
    [((51.5074, -0.1278), (48.8566, 2.3522), 343.6), ((0, 179.9), (0, -179.9), 22.2), ((-90, 0), (90, 0), 20_015)],
)
def test_places_are_as_far_apart_as_on_the_globe(a, b, km):
    left, right = ({"x": pa.array([{"latitude": float(n), "longitude": float(e)}])} for n, e in (a, b))
    levels = [f"km {min(km * 0.99, 19_999):.1f}", f"km {min(km * 1.01, 20_000):.1f}"]
    found = compare({"x": {"role": "coordinates", "levels": levels}}, left, right)[1]["x"]
    assert found == [levels[1] if km < 20_000 else "different"]


def test_the_words_level_equals_a_double_loop_over_rarity():
    rng, thresholds = random.Random(0), (0.81, 0.55, 0.31)
    vocabulary = ["SILVA"] * 30 + ["MARIA"] * 10 + ["DOS"] * 5 + [f"RARE{k}" for k in range(12)]
    values = [" ".join(rng.choices(vocabulary, k=rng.randint(1, 5))) for _ in range(80)]
    counts = Counter(" ".join(values * 2).split())
    bits = {word: max(math.ceil(math.log2(counts.total() / count)), 1) for word, count in counts.items()}

    def level(a, b):
        shared = sum(bits[word] for word in (Counter(a.split()) & Counter(b.split())).elements())
        dice = 2 * shared / sum(bits[word] for word in f"{a} {b}".split())
        return "exact" if a == b else next((f"words {t}" for t in thresholds if dice >= t), "different")

    field = {"role": "text", "levels": [f"words {t}" for t in thresholds]}
    layout = lay_out(Spec.model_validate({"fields": {"x": field}, "passes": [[]], "right": {}}))
    records = pa.concat_tables([encode(layout, {"x": coded(values)}, side) for side in ("left", "right")])
    hashes = split_words(records["text_0"])[1]
    records = with_rarity(layout, records, [count_values(hashes, np.ones(len(hashes)))])
    found = Comparer(layout, records).every(crossed(np.arange(80), np.arange(80, 160)))
    levels = Columns(layout).levels(found.pattern)[np.lexsort((found.right, found.left)), 0]
    expected = [level(a, b) for a in values for b in values]
    assert [layout.fields[0].levels[each] for each in levels] == expected and len(set(expected)) == 5


def test_of_several_values_the_best_pair_counts():
    rng, names = np.random.default_rng(5), ["SMITH", "SMYTH", "SMITH JONES", "JONES", "JOHNS", "LEE", "LI", None, None]
    field = {"role": "surname", "values": 3, "frequency": False}
    layout = lay_out(Spec.model_validate({"fields": {"x": field}, "passes": [[]], "right": {}}))
    sides = [[sorted(rng.choice(names, 3), key=lambda name: name is None) for _ in range(rows)] for rows in (40, 70)]
    records = pa.concat_tables(
        encoding.encode(layout, {"x": [coded(column) for column in zip(*rows, strict=True)]}, side)
        for side, rows in zip(("left", "right"), sides, strict=True)
    )
    found = Comparer(layout, records).every(crossed(np.arange(40), np.arange(40, 110)))
    levels = Columns(layout).levels(found.pattern)[np.lexsort((found.right, found.left)), 0]
    (compared,) = layout.fields
    order = [*(test.name for test in compared.field.tests), "different", "missing"]
    expected = [
        min((text_level(compared.field, a, b) for a in left for b in right), key=order.index)
        for left in sides[0]
        for right in sides[1]
    ]
    assert ["missing" if level == MISSING else compared.levels[level] for level in levels] == expected
    assert len(set(expected)) > 4
