"""The tables `[model]`, `[decision]`, `[work]` and `[output]`."""

from typing import Annotated, Literal, Self

import pydantic
from pydantic import model_validator

from arealink.spec.base import Section

Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Cardinality = Literal["one-to-one", "many-to-one", "one-to-many", "many-to-many"]
ClassName = Literal["match", "household", "other"]
FileAccess = Literal["auto", "spark", "arrow"]
"""Who opens files on Spark's executors. `auto` is Spark for a URI that it has a file system for, and else pyarrow."""


class Constraint(Section):
    """A bound on a class's share of the pairs or, with `field`, on the summed probability of some levels."""

    klass: ClassName = pydantic.Field(alias="class", default="match")
    field: str | None = None
    levels: tuple[str, ...] = ()
    at_least: Share | None = None
    at_most: Share | None = None
    equals: Share | None = None
    ordered: bool = False
    """The probabilities do not rise along `levels`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.at_least, self.at_most, self.equals, self.ordered) == (None, None, None, False):
            raise ValueError("a constraint needs at_least, at_most, equals or ordered")
        if (self.field is None) != (not self.levels) or (self.ordered and len(self.levels) < 2):
            raise ValueError("field and levels go together, and ordered needs two levels or more")
        return self

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return (self.at_least, self.at_most) if self.equals is None else (self.equals, self.equals)


class ModelOptions(Section):
    """How the model is fitted."""

    classes: Literal[2, 3] | None = None
    areas: Literal["shrunk", "separate", "pooled"] = "shrunk"
    interactions: tuple[tuple[str, ...], ...] = ()
    search: bool = True
    frequencies: bool = True
    households: bool = True
    constraints: tuple[Constraint, ...] = ()
    label_weight: float = pydantic.Field(default=0.5, gt=0, lt=1)
    alpha: float = pydantic.Field(default=1.0, ge=1)
    delta: float = pydantic.Field(default=0.0, ge=0)
    max_iterations: int = pydantic.Field(default=500, ge=1)


class DecisionOptions(Section):
    """Where the two cutoffs of the Fellegi-Sunter rule lie."""

    link: float = pydantic.Field(default=0.9, ge=0.01, le=1)
    review: float = pydantic.Field(default=0.1, ge=0.01, le=1)
    false_share: Share | None = None
    """At most this share of the links are false."""
    missed_share: Share | None = None
    """At most this share of the matches are neither linked nor sent to review."""
    mu: Share | None = None
    """At most this share of all non-matching pairs are linked."""
    lambda_: Share | None = pydantic.Field(default=None, alias="lambda")
    """At most this share of the matches that blocking proposed are called nonlinks."""
    per_area: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.review > self.link and "review" in self.model_fields_set:
            raise ValueError("the review cutoff cannot be above the link cutoff")
        return self


class WorkOptions(Section):
    """How the work is cut up. Nothing here changes a link."""

    max_pairs: float | None = pydantic.Field(default=None, gt=0)
    partitions: int | None = pydantic.Field(default=None, ge=1)
    files: FileAccess = "auto"
    keep_stages: bool = False
    """Whether a finished run keeps all that its stages wrote, so that a rerun can skip those that are unchanged."""


class OutputOptions(Section):
    """Tables of Spark's catalogue that get a copy of the results."""

    pairs: str | None = None
    records: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pairs is not None and self.pairs.casefold() == (self.records or "").casefold():
            raise ValueError("pairs and records need a table each")
        return self
