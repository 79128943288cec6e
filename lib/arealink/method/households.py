"""Who lives with whom, within one file."""

import numpy as np

from arealink.method.arrays import Flags, Floats, Hashes, Ints
from arealink.method.compare.encode import BAND_BITS
from arealink.method.compare.layout import Layout
from arealink.method.graph import components
from arealink.method.grouping import add_up
from arealink.method.hashing import combine, number_hashes
from arealink.spec.field import PERSONAL

LARGEST = 16
"""A dwelling with more people than this is an institution or a block of flats: only its families are households."""


def dwelling_keys(layout: Layout) -> list[list[int]]:
    """Sets of fields on any one of which two records share a dwelling.

    A typo in one address field must not turn someone out, so a shared surname stands in for any one of them.
    """

    def own(*roles: str) -> list[int]:
        return [f for f in layout.with_role(*roles) if layout.fields[f].field.in_household]

    place, surname = own("postcode")[:1] or own("town")[:1], own("surname")[:1]
    house = own("address")[:1] or own("house_number")[:1] + own("street")[:1] or own("coordinates")[:1]
    keys = [[f] for f in own("phone")]
    if house and (len(house) == 2 or not own("house_number", "street")):
        address = place + house
        keys.append(address)
        keys += [[*(f for f in address if f != lost), *surname] for lost in address if surname and len(address) > 1]
    elif surname and own("postcode"):
        keys.append(place + house + surname)
    return keys


def dwellings(layout: Layout, codes: Hashes, within: Hashes, given: Hashes | None) -> list[Hashes]:
    """Hashes, on any one of which two records share a dwelling.

    `within` (not 0) keeps files and localities apart. `given` is the hash of a household key from the file itself.
    """
    if given is not None:
        return [combine(within, given)]
    sets, phones = dwelling_keys(layout), [[f] for f in layout.with_role("phone")]
    values = {f: codes[:, f] >> BAND_BITS for f in {*layout.with_role("unit")}.union(*sets)}
    unit = [values[f] + np.uint64(1) for f in layout.with_role("unit")]  # no unit is a unit like any other
    return [combine(within, *(values[f] for f in key), *([] if key in phones else unit)) for key in sets]


def find_households(layout: Layout, codes: Hashes, within: Hashes, given: Hashes | None, repeats: Flags) -> Ints:
    """For each record, the first row of its household, which is found from its `dwellings`.

    `repeats` are the records of sources that may list a person many times.
    """
    keys, rows = dwellings(layout, codes, within, given), np.arange(len(codes))
    if not keys:
        return rows
    leaders = []
    for key in keys:
        example, group = number_hashes(key)
        leaders.append(np.where(key != 0, example[group], rows))
    household = components(len(rows), np.tile(rows, len(keys)), np.concatenate(leaders))
    crowded = np.flatnonzero(np.bincount(household)[household] > LARGEST)
    personal = (codes[crowded] >> BAND_BITS).T[layout.with_role(*PERSONAL)]
    known = repeats[crowded] & personal.any(axis=0)
    person = np.where(known, combine(known, *(personal + np.uint64(1))), combine(crowded + 1))
    too_many = _people_with(household[crowded], person) > LARGEST
    crowded, person = crowded[too_many], person[too_many]
    surname = [codes[crowded, f] >> BAND_BITS for f in layout.with_role("surname")[:1]]
    family = combine(household[crowded] + 1, *surname)
    example, group = number_hashes(family)
    small = (_people_with(group, person) <= LARGEST) & (family != 0)
    household[crowded] = components(len(rows), crowded[small], crowded[example[group]][small])[crowded]
    return household


def _people_with(group: Ints, person: Hashes) -> Floats:
    """About how many people each record's group has, where a `person` is what its personal fields say.

    It is the inverse of the chance that two of its records say the same, to which a few mistyped ones add little.
    """
    same = number_hashes(combine(group + 1, person))[1]
    return np.asarray(np.bincount(group)[group] ** 2 / add_up(group, np.bincount(same)[same], 0)[group])
