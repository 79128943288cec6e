"""What a file says about the people that it counts: their values, with each area's errors and blanks."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Flags, Floats, Ints
from arealink.simulate.geography import Places
from arealink.simulate.mistakes import misdate, misdial, misname, mistype
from arealink.simulate.names import TEXT, given_names, surnames
from arealink.simulate.people import People

# In a typical area: the chance that one of a person's two records has the field wrong, and that the census lacks it.
_TYPICAL = {
    "zip": (0.012, 0.003),
    "first_name": (0.2, 0.022),
    "middle_initial": (0.055, 0.3),
    "last_name": (0.12, 0.01),
    "sex": (0.013, 0.014),
    "dob": (0.16, 0.08),
    "house_number": (0.06, 0.027),
    "street": (0.11, 0.015),
    "phone": (0.13, 0.26),
}
FIELDS = tuple(_TYPICAL)
EXACT_FIELDS = ("first_name", "middle_initial", "sex", "dob")
"""Fields that only an error changes, so that a true pair agrees with a chance of exactly one minus the error rate."""

_SURVEY_ERROR_SHARE = 0.6
_SURVEY_BLANK_ODDS = 1.4
_SWAPPED_NAME_SHARE = 0.04
_VISIT_SHAPE = 0.5


@dataclass(frozen=True)
class Quality:
    """By field: each area's error rate and odds of a blank, and for each person the file that is wrong, or -1."""

    error: dict[str, Floats]
    blank_odds: dict[str, Floats]
    wrong_file: dict[str, Ints]


def draw_quality(rng: np.random.Generator, places: Places, people: People) -> Quality:
    """An area that is poor in one field tends to be poor in all. A person's errors follow their census area."""
    areas = len(places.apartment_share)
    area = places.area[people.homes.zip][people.home[0]]
    overall = rng.lognormal(0, 0.45, areas)
    quality = Quality({}, {}, {})
    for field, typical in _TYPICAL.items():
        error_odds, blank_odds = (rate / (1 - rate) * overall * rng.lognormal(0, 0.3, areas) for rate in typical)
        quality.error[field], quality.blank_odds[field] = error_odds / (1 + error_odds), blank_odds
        draw = rng.random(len(area), np.float32) / quality.error[field].astype(np.float32)[area]
        quality.wrong_file[field] = np.where(draw < 1, draw < _SURVEY_ERROR_SHARE, np.int8(-1))
    return quality


def draw_listed(rng: np.random.Generator, people: People, records: int, *, repeats: bool) -> Ints:
    """The person of each of about so many records of a further source. A register mostly lists whole households."""
    everyone = len(people.male)
    if repeats:  # a few people are ill, and come again and again
        visits = rng.poisson(rng.gamma(_VISIT_SHAPE, records / everyone / _VISIT_SHAPE, everyone))
    else:
        draw = np.where(rng.random(everyone) < 0.25, rng.random(everyone), rng.random(everyone)[people.home[0]])
        visits = (draw < min(records / everyone, 0.9)).astype(int)
    return rng.permutation(np.arange(everyone, dtype=np.int32).repeat(visits))


def as_visits(rng: np.random.Generator, records: pa.Table) -> pa.Table:
    """A clinic asks for no middle initial, has its own names for the names, and notes the day."""
    table = records.drop_columns("middle_initial").rename_columns({"first_name": "forename", "last_name": "surname"})
    return table.append_column(
        "visit_date", pa.array(np.datetime64("2020-04-01") + rng.integers(730, size=len(table))).cast(pa.string())
    )


def record_table(
    rng: np.random.Generator, places: Places, people: People, quality: Quality, file: int, who: Ints, first_row: int
) -> pa.Table:
    """The records of persons `who` in the census (`file` 0), the survey (1) or a further source, numbered from
    `first_row`. A further source's record is of the time of either of those two, and has errors of its own."""
    later = rng.random(len(who)) < 0.5 if file > 1 else np.full(len(who), file == 1)
    home = np.where(later, people.home[1][who], people.home[0][who])
    zips = people.homes.zip[home]
    area = places.area[zips]
    wrong = {
        field: rng.random(len(who)) < quality.error[field][area] / 2
        if file > 1
        else quality.wrong_file[field][who] == file
        for field in FIELDS
    }
    values = _person_values(rng, people, later, who, wrong)
    values["street"] = places.streets[zips, people.homes.street[home]]
    values["street"][wrong["street"]] = mistype(rng, values["street"][wrong["street"]])
    columns = {field: pa.array(column) for field, column in values.items()}
    numbers = {
        "zip": _padded(zips + 501, 5),
        "house_number": _padded(people.homes.number[home], 1),
        "phone": _padded(people.homes.phone[home], 10),
    }
    for field, column in numbers.items():
        mask = pa.array(wrong[field])
        misdialled = misdial(rng, np.array(column.filter(mask).to_pylist(), TEXT))
        columns[field] = pc.replace_with_mask(column, mask, pa.array(misdialled).cast(pa.string()))
    table = {"id": record_ids(file, first_row + np.arange(len(who))), "area": area_names(area)}
    for field in FIELDS:
        odds = quality.blank_odds[field][area] * (_SURVEY_BLANK_ODDS if file else 1)
        table[field] = pc.if_else(rng.random(len(who)) < odds / (1 + odds), None, columns[field].cast(pa.string()))
    return pa.table(table)


def record_ids(file: int, rows: Ints) -> pa.Array:
    return pc.binary_join_element_wise(chr(ord("A") + file), _padded(rows, 8), "")


def area_names(areas: Ints) -> pa.Array:
    return _padded(areas + 1, 3)


def _person_values(
    rng: np.random.Generator, people: People, later: Flags, who: Ints, wrong: dict[str, Flags]
) -> dict[str, Array]:
    given, middle = people.given[who], people.middle[who]
    first, last = (
        given_names().text[given],
        surnames().text[np.where(later, people.surname[1][who], people.surname[0][who])],
    )
    last[wrong["last_name"]] = mistype(rng, last[wrong["last_name"]])
    swapped = wrong["first_name"] & (rng.random(len(who)) < _SWAPPED_NAME_SHARE) & (first != last)
    first[swapped], last[swapped] = last[swapped], first[swapped]
    misnamed = wrong["first_name"] & ~swapped
    first[misnamed] = misname(rng, given[misnamed], middle[misnamed])
    initial = given_names().text.astype("S1")[middle]
    initial[wrong["middle_initial"]] = mistype(rng, initial[wrong["middle_initial"]])
    born = people.born[who]
    born[wrong["dob"]] = misdate(rng, born[wrong["dob"]])
    return {
        "first_name": first,
        "middle_initial": initial,
        "last_name": last,
        "sex": np.where(people.male[who] ^ wrong["sex"], b"M", b"F"),
        "dob": born.astype("datetime64[D]"),
    }


def _padded(numbers: Ints, width: int) -> pa.Array:
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")
