"""Names to draw from: Faker's weighted United States names, and a long tail of rarer ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from anyascii import anyascii

from arealink.method.arrays import Array, Floats, Ints

TEXT = "S24"
"""Text is held as fixed-width bytes, wide enough for the longest name with a street suffix and a typo."""

_LOCALES = ("en", "en_GB", "en_IE", "de_DE", "es_ES", "es_MX", "fr_FR", "it_IT", "nl_NL", "pl_PL", "pt_BR", "sv_SE")
_INVENTED_SURNAMES = 60_000
_COMMON_SURNAME_SHARE = 0.45
_COMMON_GIVEN_SHARE = 0.75


@dataclass(frozen=True)
class Names:
    """Distinct names, and the cumulative chance of each."""

    text: Array
    cumulative: Floats

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Ints:
        return np.asarray(np.searchsorted(self.cumulative, rng.random(size) * self.cumulative[-1]), np.int32)


@dataclass(frozen=True)
class GivenNames:
    """Women's names, then men's, in one numbering. `nicknames[name]` holds `choices[name]` nicknames, then blanks."""

    female: Names
    male: Names
    text: Array
    nicknames: Array
    choices: Ints

    def draw(self, rng: np.random.Generator, male: Array) -> Ints:
        names = np.empty(len(male), np.int32)
        names[~male] = self.female.draw(rng, int((~male).sum()))
        names[male] = self.male.draw(rng, int(male.sum())) + len(self.female.text)
        return names


@cache
def surnames() -> Names:
    rng = np.random.default_rng(0)
    rare = _plain(name for locale in _LOCALES for name in getattr(_provider(locale), "last_names", ()))
    # The first syllable of one surname and the rest of another read as a surname.
    cuts = [cut.groups() for name in rare if (cut := re.fullmatch(r"([^AEIOU]*[AEIOU]+[^AEIOU])(.{2,6})", name))]
    heads, tails = (rng.choice(np.array(part, TEXT), _INVENTED_SURNAMES) for part in zip(*cuts, strict=True))
    invented = [name.decode() for name in np.strings.add(heads, tails)]
    return _with_tail(_provider("en_US").last_names, [*rng.permutation(rare), *invented], _COMMON_SURNAME_SHARE)


@cache
def given_names() -> GivenNames:
    from nicknames import NickNamer

    rng = np.random.default_rng(0)
    female, male = (
        _with_tail(
            getattr(_provider("en_US"), attribute),
            rng.permutation(_plain(name for locale in _LOCALES[:5] for name in getattr(_provider(locale), attribute))),
            _COMMON_GIVEN_SHARE,
        )
        for attribute in ("first_names_female", "first_names_male")
    )
    text = np.concatenate([female.text, male.text])
    lookup = NickNamer().nickname_lookup
    known = [_plain(lookup.get(name.decode().lower(), ())) for name in text]
    width = max(map(len, known))
    nicknames = np.array([names + [""] * (width - len(names)) for names in known], TEXT)
    return GivenNames(female, male, text, nicknames, np.array([len(names) for names in known]))


def _provider(locale: str) -> Any:
    return import_module(f"faker.providers.person.{locale}").Provider


def _plain(names: Iterable[str]) -> list[str]:
    return sorted({plain for name in names if re.fullmatch("[A-Z]{2,14}", plain := anyascii(name).upper())})


def _with_tail(common: dict[str, float], rare: Iterable[str], share: float) -> Names:
    """The weighted names take `share` of the people; the others carry on from their rank by Zipf's law."""
    head = {name.upper(): weight for name, weight in common.items()}
    tail = [name for name in dict.fromkeys(rare) if name not in head]
    weights, zipf = np.array(list(head.values())), 1 / (len(head) + np.arange(len(tail)))
    chances = np.concatenate([share * weights / weights.sum(), (1 - share) * zipf / zipf.sum()])
    return Names(np.array([*head, *tail], TEXT), np.cumsum(chances))
