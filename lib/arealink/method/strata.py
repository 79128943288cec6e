"""A stratified audit: how many pairs to draw from each stratum, and exact bounds on the errors from the answers."""

from dataclasses import dataclass

import numpy as np

from arealink.method.arrays import Flags, Floats, Ints

LINK_EDGES = (0.99,)
"""Few strata: each large one adds its own width to the upper bound, even with no error found in it."""
OTHER_EDGES = (0.1, 0.5)
LINK_STRATA = len(LINK_EDGES) + 1
STRATA = LINK_STRATA + len(OTHER_EDGES) + 1


@dataclass(frozen=True)
class Findings:
    """Arrays by stratum, of which each was sampled at random without replacement."""

    pairs: Ints
    drawn: Ints
    wrong: Ints
    unknown: Ints
    """Drawn, but unanswered or unsure."""


def stratum_of(probability: Floats, linked: Flags) -> Ints:
    """Links by rising probability, and then the other pairs likewise."""
    links, others = (np.searchsorted(edges, probability, "right") for edges in (LINK_EDGES, OTHER_EDGES))
    return np.where(linked, links, LINK_STRATA + others)


def allocate(pairs: Ints, expected_errors: Floats, size: int) -> Ints:
    """Half of `size` evenly and half by Neyman's rule, with at least one from each stratum that has pairs.

    No stratum is assumed cleaner than a sample of this size could show. The model thus guides only where to look.
    """
    rate = np.clip(expected_errors / np.maximum(pairs, 1), 1 / size, 1 - 1 / size)
    spread = pairs * np.sqrt(rate * (1 - rate))
    share = spread / max(float(spread.sum()), 1e-300) + (pairs > 0) / max(int((pairs > 0).sum()), 1)
    drawn = np.minimum(pairs, 1)
    for _ in range(min(size, int(pairs.sum())) - int(drawn.sum())):  # Sainte-Laguë's apportionment
        drawn[np.argmax((drawn < pairs) * share / (drawn + 0.5))] += 1
    return drawn


def estimate(found: Findings) -> float | None:
    """The errors in all strata, from the pairs with an answer; None while some stratum has none."""
    answered = found.drawn - found.unknown
    if ((answered == 0) & (found.pairs > 0)).any():
        return None
    return float((found.pairs * found.wrong / np.maximum(answered, 1)).sum())


def bounds(found: Findings, confidence: float) -> tuple[int, int]:
    """Bounds on the errors in all strata that hold with at least this confidence, whatever the errors are.

    Each stratum's come from inverting the hypergeometric distribution, and Bonferroni's inequality joins them. The
    risk is shared by how many pairs each drawn one stands for, which is fixed before any answer is seen. A pair with
    no answer counts as right in the lower bound and as wrong in the upper.
    """
    unseen = (found.pairs - found.drawn) / np.maximum(found.drawn, 1)
    risks = (1 - confidence) / 2 * unseen / max(unseen.sum(), 1e-300)
    low = high = 0
    for pairs, drawn, wrong, unknown, risk in zip(*vars(found).values(), risks, strict=True):
        low += pairs - _most(pairs, drawn, drawn - wrong, risk)
        high += _most(pairs, drawn, wrong + unknown, risk)
    return int(low), int(high)


def _most(pairs: int, drawn: int, seen: int, risk: float) -> int:
    """The most marked pairs there can be, if a draw is to show as few as `seen` with a chance above `risk`."""
    low, high = int(seen), int(pairs - drawn + seen)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _at_most(pairs, middle, drawn, seen) > risk else (low, middle - 1)
    return low


def _at_most(pairs: int, marked: int, drawn: int, seen: int) -> float:
    """The hypergeometric distribution function. scipy.stats has it too, but takes a second to import."""
    from scipy.special import betaln

    def log_choose(n: int, k: Ints | int) -> Floats:
        return -np.log1p(n) - betaln(n - k + 1, k + 1)  # type: ignore[no-any-return]

    k = np.arange(max(drawn - (pairs - marked), 0), seen + 1)
    return float(np.exp(log_choose(marked, k) + log_choose(pairs - marked, drawn - k) - log_choose(pairs, drawn)).sum())
