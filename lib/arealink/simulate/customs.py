"""Full names as people of several naming customs have them, and as different clerks write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Flags, Ints
from arealink.method.hashing import combine, uniform
from arealink.simulate.names import given_names, surnames

CUSTOMS = {
    "family name first": 0.15,
    "two surnames": 0.25,
    "particle": 0.05,
    "patronymic": 0.05,
    "middle name in use": 0.04,
    "nickname in brackets": 0.04,
    "given name first": 0.42,
}
"""Each one's share of the people."""
_PARTICLES = np.array(["VAN ", "VAN DER ", "DE ", "DE LA ", "DOS ", "AL ", "BIN "], "S")


def custom_of(people: Ints) -> Ints:
    """Each person's place in `CUSTOMS`."""
    return np.searchsorted(np.cumsum([*CUSTOMS.values()])[:-1], _drawn(people, 0), "right")


def with_full_names(rng: np.random.Generator, table: pa.Table, people: Ints) -> pa.Table:
    """Records of these people, with one column `name` in place of their three.

    Half the records of a person follow their custom in full. The others have what a clerk who does not know it keeps.
    """
    names = "first_name", "middle_initial", "last_name"
    given, initial, surname = (np.array(table[name].fill_null("").to_numpy(), "S") for name in names)
    custom, full, men = custom_of(people), rng.random(len(people)) < 0.5, given_names().male

    def has(name: str) -> Flags:
        return np.asarray(custom == list(CUSTOMS).index(name))

    def own(text: Array, cumulative: Array, salt: int) -> Array:
        return np.asarray(text[np.searchsorted(cumulative, _drawn(people, salt) * cumulative[-1])])

    second, other = own(surnames().text, surnames().cumulative, 1), own(men.text, men.cumulative, 2)
    particle = _PARTICLES[(_drawn(people, 3) * len(_PARTICLES)).astype(int)]
    surname = np.where(has("two surnames") & full, surname + b" " + second, surname)
    surname = np.where(
        has("particle"), np.where(full, particle, np.strings.replace(particle, b" ", b"")) + surname, surname
    )
    middle = np.select([has("patronymic") & full, has("middle name in use") & full], [other + b"OVICH", given], initial)
    middle = np.where(
        (has("two surnames") | has("family name first") | has("patronymic")) & (middle == initial), b"", middle
    )
    given = np.select(
        [has("middle name in use") & full, has("nickname in brackets") & full],
        [other, other + b" (" + given + b")"],
        given,
    )
    given, surname = np.where(has("family name first") & full, [surname, given], [given, surname])
    written = pc.utf8_trim_whitespace(
        pc.replace_substring(pa.array(given + b" " + middle + b" " + surname).cast("string"), "  ", " ")
    )
    return table.drop_columns(list(names)).add_column(3, "name", written)


def _drawn(people: Ints, salt: int) -> Array:
    return uniform(combine(people.astype(np.int64) + 1, salt=salt + 10))
