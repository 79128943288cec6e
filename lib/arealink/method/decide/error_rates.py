"""A run's estimated errors, for the whole job or for any rows of its sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arealink.method.arrays import Floats
from arealink.method.decide.intervals import Estimate, count_estimate, dual_system, tail, valley
from arealink.method.decide.rule import STATUSES
from arealink.method.decide.totals import PAIR_SUMS, RECORD_SUMS
from arealink.method.estimate.check import FEWEST, Check, combined
from arealink.spec.linkage import Spec
from arealink.spec.source import Side

FEW_LINKS = 0.005
"""Of the smaller file's records."""
THICK_TAIL = 0.05
"""The share of the links that must be barely sure before a tail that does not thin is more than chance."""


def by_name(sums: Floats, sources: int) -> dict[str, Floats]:
    """Rows of `Sums` as columns, with the `claimed` pairs: links, or pairs within clusters.

    `records`, and each of RECORD_SUMS, have a first axis more: the source.
    """
    own = dict(zip(PAIR_SUMS, sums.T, strict=False))
    own["claimed"] = own["links"] + own["joined"] + own["implied"]
    by_source = sums.T[len(PAIR_SUMS) :][: sources * len(RECORD_SUMS)].reshape(
        sources, len(RECORD_SUMS), *sums.shape[:-1]
    )
    own |= dict(zip(RECORD_SUMS, by_source.swapaxes(0, 1), strict=True))
    return own | {"records": by_source[:, : len(STATUSES)].sum(axis=1)}


@dataclass(frozen=True)
class ErrorRates:
    spec: Spec
    sums: Floats
    """The whole job's row of `Sums`."""
    pairings: Floats
    """`Sums.pairings`."""
    cutoff: float
    """The lowest probability of a link."""
    too_low: float
    """The expected matches among the pairs that scored too low to keep."""
    unproposed_share: float
    required: str | None
    """What every pass requires a match to agree on, if anything."""
    checks: Sequence[Check]
    """By pairing."""

    @cached_property
    def check(self) -> Check:
        return combined(self.checks)

    @cached_property
    def total(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.by_source.items() if not value.ndim}

    @cached_property
    def by_source(self) -> dict[str, Floats]:
        return by_name(self.sums, len(self.spec.sides))

    @cached_property
    def strangers(self) -> list[Side]:
        """The sources that seem to share next to nobody with any other."""
        own, records = dict(zip(PAIR_SUMS, self.pairings.T, strict=True)), self.by_source["records"]
        found, sharing = own["links"] + own["missed"] + [each.sure for each in self.checks], set[int]()
        for pairing in (each for each in self.spec.pairings if not each.within):
            if found[pairing.number] > FEW_LINKS * records[list(pairing.sources)].min():
                sharing.update(pairing.sources)
        return [side for s, side in enumerate(self.spec.sides) if s not in sharing and len(records) > 1]

    @property
    def thick_tail(self) -> bool:
        """Whether matches are no rarer near even odds than above them, so that no valley parts them from the rest."""
        total = self.total
        return total["above_even"] + total["above_ten"] >= max(total["above_hundred"], THICK_TAIL * total["links"])

    @cached_property
    def unbounded(self) -> str | None:
        """Why the missed links have no upper bound, if they have none."""
        total = self.total
        if total["links"] < FEWEST or self.strangers:
            return "too few matches were found to show how matches differ"
        if self.required:
            return f"every pass requires agreement on {self.required}, so the matches that differ on it are never seen"
        if self.thick_tail:
            return "the fields say so little that matches are no rarer near the cutoff than above it"
        return None

    def estimates(self, sums: Floats) -> dict[str, Estimate]:
        """For rows of `Sums`. Matches that were never seen are shared out as the left records with no link are."""
        own, left = by_name(sums, len(self.spec.sides)), sorted({each.sources[0] for each in self.spec.pairings})
        records, all_records = (each["records"][left].sum(axis=0) for each in (own, self.by_source))
        linked, all_linked = (each["linked"][left].sum(axis=0) for each in (own, self.by_source))
        share = (records - linked) / (all_records - all_linked) if all_records > all_linked else records / all_records
        false, missed, unproposed = self._false(own), *self._missed(own, share)
        estimates = {"false_links": false, "missed_links": missed, "never_proposed": unproposed}
        if sum(self.spec.once) > 1:
            estimates["population"] = self._population(own, false, missed)
        return estimates

    def _population(self, own: dict[str, Floats], false: Estimate, missed: Estimate) -> Estimate:
        """From the sources that list people once. Duplicates show only among linked people, and are taken to be as
        common among the rest."""
        once, total = np.array(self.spec.once), self.total
        people = own["records"] * (own["linked"] + 1e-9) / (own["linked"] + own["expected_duplicates"] + 1e-9)
        false, missed = (
            each.scaled((total[f"once_{name}"] + 1e-9) / (total[name] + 1e-9))
            for name, each in (("false", false), ("missed", missed))
        )
        return dual_system(people[once], own["once_claimed"], false, missed)

    def _false(self, own: dict[str, Floats]) -> Estimate:
        total, share = self.total, own["links"] / max(self.total["links"], 1)
        ratio = (valley(total["below_even"], total["above_even"]) + 1) / (total["likely_false"] + 1)
        # A model that is too sure at even odds is taken to be so again with each further factor of ten.
        ratio **= 1 + np.log10(np.clip(self.cutoff / max(1 - self.cutoff, 1e-12), 1, 100))
        other = ratio * own["false"] + self.check.surplus * share
        found = count_estimate(own["false"], own["false_variance"], other, other)
        # The routes' disagreement shows how far the model is out, more surely than which way. If the fit failed its
        # check, or the classes do not part, any of its links may be false.
        high = np.minimum(found.high, own["claimed"]) if self.check.passed and not self.thick_tail else own["claimed"]
        return Estimate(found.value, found.low / max(ratio, 1), high)

    def _missed(self, own: dict[str, Floats], share: Floats) -> tuple[Estimate, Estimate]:
        """All the missed links, and those that no pass proposed."""
        total = self.total
        too_low = max(self.too_low - total["lifted"], 0)
        proposed = total["links"] - total["false"] + total["missed"] + total["joined"] - total["recovered"] + too_low
        unproposed = proposed * self.unproposed_share / (1 - self.unproposed_share)
        # Households and clusters find some of the matches that were never scored.
        left = max(1 - (total["recovered"] + total["implied"]) / max(unproposed + too_low, 1e-9), 0)
        other, variance = tail(total["above_even"] + total["above_ten"], total["above_hundred"])
        other += self.check.refused * self.check.refuses_too_many
        seen = count_estimate(
            own["missed"] + too_low * left * share,
            own["missed_variance"] + too_low * left * share,
            own["likely_missed"] + other * share,
            variance * share,
        )
        # Chao's estimate is a lower bound where some matches are much harder to catch than others, and an
        # overestimate where each record has one error at most. So its interval starts at none.
        whole = count_estimate(*(each * unproposed * share for each in (1, 3, 1, 3)))
        unseen = Estimate(whole.value * left, 0 * share, whole.high + (np.inf if self.required else 0))
        high = seen.high + unseen.high + (np.inf if self.unbounded else 0)
        return Estimate(seen.value + unseen.value, seen.low, high), unseen
