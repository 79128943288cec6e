"""What a user may ask of the text classifier."""

import re
from dataclasses import dataclass

import Stemmer

from arealink.errors import InputError

MODELS = ("auto", "interactions", "independence", "multinomial", "svm", "stack")
STRUCTURES = ("auto", "one-vs-rest", "most-probable")

ENGLISH_STOP_WORDS = tuple(
    re.findall(
        r"\w+",
        """a about after also an and any are as at be because been before being between both but by could did do does
        during each for from had has have he her his how i if in into is its me my of on or our s she should so some
        such than that the their them then there these they this those to upon was we were what when where which while
        who whom whose will with within would you your""",
    )
)
"""Only function words: general lists hold words such as fire, mill and interest, which name jobs and topics."""


@dataclass(frozen=True)
class Columns:
    """The input's names for its columns. `separator` cuts one text label into several."""

    id: str = "id"
    text: str = "text"
    label: str = "label"
    separator: str | None = None


@dataclass(frozen=True)
class Tokens:
    """How a text becomes terms."""

    language: str | None = "english"
    """A Snowball stemmer's name, or None to leave words whole."""
    stop_words: tuple[str, ...] | None = None
    """By default, function words for English and nothing for another language."""
    sequence: int = 2
    """The most consecutive words in one term."""
    opening: int = 8
    """How many of a text's first words also count as terms of their own."""
    html: bool = False
    """Whether to drop tags."""

    def __post_init__(self) -> None:
        if self.language is not None and self.language not in Stemmer.algorithms():
            raise InputError(f'no stemmer for "{self.language}". Choose none or: {", ".join(Stemmer.algorithms())}')
        if not 1 <= self.sequence <= 5 or self.opening < 0:
            raise InputError("give a sequence of 1 to 5 words, and an opening of 0 or more")
        default = ENGLISH_STOP_WORDS if self.language == "english" else ()
        object.__setattr__(self, "stop_words", default if self.stop_words is None else tuple(self.stop_words))


@dataclass(frozen=True)
class Options:
    """docs/text.md describes each. Where `alpha` or `label_weight` (lambda) is None, held-out documents choose it."""

    model: str = "auto"
    structure: str = "auto"
    hierarchy: str | None = None
    alpha: float | None = None
    label_weight: float | None = None
    min_count: int = 2
    max_unlabelled: int = 20_000
    tokens: Tokens = Tokens()
    seed: int = 0

    def __post_init__(self) -> None:
        for value, choices in ((self.model, MODELS), (self.structure, STRUCTURES)):
            if value not in choices:
                raise InputError(f'"{value}" is not one of {", ".join(choices)}. Choose among those')
        if self.alpha is not None and not 1 < self.alpha < 1e6:
            raise InputError(f"alpha is {self.alpha}. Give a number above 1: 2 is Laplace smoothing")
        if self.label_weight is not None and not 0 < self.label_weight <= 1:
            raise InputError(f"lambda is {self.label_weight}. Give a weight above 0 and at most 1")
        if self.min_count < 1 or self.max_unlabelled < 0 or not 0 <= self.seed < 2**32:
            raise InputError("give a min count of 1 or more, and a max unlabelled and a 32-bit seed of 0 or more")
        if self.hierarchy == "":
            raise InputError('the hierarchy is empty. Give the lengths of the broader codes, as "2,4", or a separator')

    def lineage(self, label: str) -> tuple[str, ...]:
        """A label's broader codes, broadest first, and then the label."""
        if self.hierarchy is None:
            return (label,)
        if re.fullmatch(r"[0-9]+(, *[0-9]+)*", self.hierarchy):
            ends = {int(length) for length in self.hierarchy.split(",")}
        else:
            ends = {match.start() for match in re.finditer(re.escape(self.hierarchy), label)}
        return (*(label[:end] for end in sorted(ends) if 0 < end < len(label)), label)
