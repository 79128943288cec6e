"""Parsing shapes gives what the libraries give for each value by itself."""

import random

import nameparser
import pyarrow as pa
import pytest
import usaddress
from faker import Faker

from arealink.method.standardise.parts import part_of
from arealink.method.standardise.strings import fold

CASES = 1_500
ODD = [
    "",
    None,
    ",",
    "(",
    "A",
    "GOGH, VINCENT VAN",
    "LEE, ANN LAD C",
    "J.R.R. TOLKIEN",
    "QAQQ DE QAQQ",
    "12 A &#38; B ST; 12",
    "1 &AMP; 23",
]


def jumbled(values, extras):
    """The values, and as many again with words added, swapped, made up or followed by commas."""
    rng, changed = random.Random(0), []
    for value in values:
        words = value.split()
        made_up = "".join(rng.choices("AEIOUIVXLMCDBRST", k=rng.randint(1, 7)))
        for word in rng.sample([made_up, *rng.sample(extras, 2)], rng.randint(0, 2)):
            words.insert(rng.randint(0, len(words)), word)
        if rng.random() < 0.4:
            words = [f"{words[-1]},", *words[:-1]]
        changed.append(" ".join(word + "," * (rng.random() < 0.05) for word in words))
    return fold(pa.array([*ODD, *values, *changed]))[1:]


def faker(*locales):
    Faker.seed(0)
    return Faker(locales)


def test_parts_of_names_are_those_of_nameparser():
    fake, lexicon = faker("en_US", "es_ES", "nl_NL", "de_DE", "pt_BR", "en_IN"), nameparser.Lexicon.default()
    kinds = ("title", "suffix", "particle", "conjunction", "bound_given", "relation", "name", "spelling", "familiar")
    extras = [word for kind in kinds for word in lexicon.words(kind=kind)]
    values = jumbled(
        [fake.name() for _ in range(CASES)], extras + ["J", "J.", "III", "DE", "LA", "(BOB)", '"AL"'] * 200
    )
    parsed = [nameparser.parse(value or "") for value in values.to_pylist()]
    for part, role in {"given": "given", "middle": "middle", "surname": "family"}.items():
        assert part_of(values, part).to_pylist() == [getattr(name, role) or None for name in parsed]


def test_parts_of_addresses_are_those_of_usaddress():
    fake = faker("en_US", "en_GB", "en_AU")
    extras = ["N", "APT", "#", "#40", "PO", "BOX", "100", "0", "1/2", "5TH", "&", "(REAR)", "OLD", "ST.", "7;"]
    values = jumbled([fake.address().replace("\n", ", ") for _ in range(CASES)], extras)
    parsed = [usaddress.parse(value or "") for value in values.to_pylist()]
    for part, labels in {
        "house_number": "AddressNumber",
        "street": ("StreetName", "USPSBox"),
        "town": "PlaceName",
    }.items():
        words = ([word for word, label in tagged if label.startswith(labels)] for tagged in parsed)
        assert part_of(values, part).to_pylist() == [" ".join(own).strip(",;") or None for own in words]


@pytest.mark.parametrize("part", ["surname", "street"])
@pytest.mark.parametrize("size", [0, 2])
def test_a_column_with_no_text_has_no_parts(part, size):
    assert part_of(pa.nulls(size, pa.string()), part).to_pylist() == [None] * size
