"""The table `[rules]`: what the user knows, and the model may not overrule."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic

from arealink.spec.base import Section

MAX_RULES = 100


@dataclass(frozen=True)
class Rule:
    """A test on two records. Passing a `trusted` one settles that they are one person, and any other that they are
    two."""

    test: Literal["trusted", "must_agree", "at_most_apart", "never_after", "once_per", "generation", "newborn"]
    field: str = ""
    other: str = ""
    """For `never_after`, the field that `field` may not follow. For `once_per`, the source."""
    limit: float = 0.0

    @property
    def name(self) -> str:
        """What the results say of a pair that passes it."""
        return {
            "trusted": f"{self.field} is the same",
            "must_agree": f"{self.field} differs",
            "at_most_apart": f"{self.field} is over {self.limit:g} apart",
            "never_after": f"{self.field} is after {self.other}",
            "once_per": f"{self.other} lists a person once per {self.field}",
            "generation": "the names give different generations",
            "newborn": "the names give different newborns",
        }[self.test]


class RuleOptions(Section):
    """Each names fields. A rule says nothing of a pair in which either record lacks its field."""

    trusted: tuple[str, ...] = ()
    """Records with the same value are one person."""
    must_agree: tuple[str, ...] = ()
    """Records with different values are two people."""
    at_most_apart: dict[str, Annotated[float, pydantic.Field(ge=0)]] = pydantic.Field(default_factory=dict)
    """How far one person's numbers, or the years of their dates, can lie apart."""
    never_after: dict[str, str] = pydantic.Field(default_factory=dict)
    """For a date or a number, another field that it cannot pass in any of the person's other records."""
    suffixes: bool = True
    """Whether Jr. against Sr., or BABY GIRL A against BABY GIRL B, makes two people."""

    @property
    def stated(self) -> list[Rule]:
        return [
            *(Rule("trusted", field) for field in self.trusted),
            *(Rule("must_agree", field) for field in self.must_agree),
            *(Rule("at_most_apart", field, limit=limit) for field, limit in self.at_most_apart.items()),
            *(Rule("never_after", field, other) for field, other in self.never_after.items()),
        ]
