"""Pairs of sampled records that agree too well for chance. They show how the files' matches behave, with no truth."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from arealink.method.arrays import Floats, Ints
from arealink.method.grouping import spread
from arealink.propose.aligned import PERSONAL, Aligned
from arealink.propose.contents import joint

ENOUGH = 30
"""So many likely matches can say whether a field agrees."""
_KEYS = 6
_NEIGHBOURS = 4
_DISAGREEMENT, _NEAR = np.log(0.1), np.log(3)
_SEVERAL = 0.05


def likely_matches(fields: Sequence[Aligned], records: int) -> Ints:
    """[pairs, 2]: rows of each sample. `records` is the size of the larger file."""
    if not fields:
        return np.zeros((0, 2), np.int64)
    within, size = len(fields[0].codes) == 1, len(fields[0].codes[0])
    keys = [np.concatenate(each.codes) for each in sorted(fields, key=_bluntness)[:_KEYS]]
    found = []
    for key in [joint(*both) for both in combinations(keys, 2)] or keys:
        left, right = _sharing(key, key) if within else _sharing(key[:size], key[size:])
        kept = (_weights(fields, left, right) > np.log(records) + 2) & ((left < right) | (not within))
        found.append(left[kept] << 32 | right[kept])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), 1 << 32), axis=1)


def agreement(aligned: Aligned, matches: Ints) -> float:
    """The share of the matches that agree on a field, among those that have it; NaN if too few have it."""
    left, right = aligned.codes[0][matches[:, 0]], aligned.codes[-1][matches[:, 1]]
    both = (left >= 0) & (right >= 0)
    return float((left == right)[both].mean()) if both.sum() >= ENOUGH else float("nan")


def kappa(aligned: Aligned, matches: Ints) -> float:
    """How much more often than chance the matches agree on a field: 1 if always, 0 if as by chance."""
    return (agreement(aligned, matches) - aligned.u) / max(1 - aligned.u, 1e-9)


def information(aligned: Aligned, matches: Ints) -> float:
    """The evidence, in nats, that a field gives for an average match that has it; NaN if too few have it.

    This is the divergence of the matches' agreement from chance, so a field on which they never agree has some too.
    """
    m, u = np.clip([agreement(aligned, matches), aligned.u], 1e-6, 1 - 1e-6)
    return float(m * np.log(m / u) + (1 - m) * np.log((1 - m) / (1 - u)))


def _bluntness(aligned: Aligned) -> float:
    """Low for a field that most records have and few share."""
    return float(np.log(aligned.u) * aligned.filled)


def repeats(fields: Sequence[Aligned], matches: Ints, shares: Sequence[float]) -> list[bool]:
    """Whether each of two files has several records of one person. `shares` say how much of each file was sampled."""
    own = [each for each in fields if each.kind in PERSONAL]
    for each in own:  # twins and namesakes differ on something
        left, right = each.codes[0][matches[:, 0]], each.codes[1][matches[:, 1]]
        matches = matches[(left == right) | (left < 0) | (right < 0)]
    if not own or len(matches) < ENOUGH:
        return [False, False]
    # Namesakes gather on common names, and a person's second record does not: so only the rarer half can tell.
    weights = _weights(fields, *matches.T)
    matches = matches[weights >= np.median(weights)]
    extra = [len(matches) - len(np.unique(matches[:, 1 - side])) for side in (0, 1)]
    return [count > 2 + _SEVERAL * share * len(matches) for count, share in zip(extra, shares, strict=True)]


def _sharing(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The pairs of rows with one key, but for large blocks."""
    order = np.argsort(right, kind="stable")
    sizes = np.bincount(right + 1, minlength=left.max() + 2)
    starts = np.cumsum(sizes) - sizes
    sizes[0] = 0
    rows, place = spread(np.where(sizes > 2 * _NEIGHBOURS, 0, sizes)[left + 1])
    return rows, order[starts[left[rows] + 1] + place]


def _weights(fields: Sequence[Aligned], left: Ints, right: Ints) -> Floats:
    """A rough log likelihood ratio. Housemates share a household's fields, so those need a personal one to agree."""
    total, address, personal = np.zeros((3, len(left)))
    moved = np.zeros(len(left), bool)
    for each in fields:
        a, b = each.codes[0][left], each.codes[-1][right]
        agree, differ = (a == b) & (a >= 0), (a != b) & (a >= 0) & (b >= 0)
        weight = np.where(agree, -np.log(np.append(each.frequency, 1)[a].clip(1e-9)), 0)
        if each.field.in_household and each.kind != "surname":
            address, moved = np.maximum(address, weight) + 0.3 * np.minimum(address, weight), moved | differ
        else:
            near = differ & np.any([end[a] == end[b] for end in each.ends], axis=0)
            total += weight + np.where(near, _NEAR, _DISAGREEMENT * differ)
            personal += (agree | near) * each.personal
    total += np.where(moved & (address == 0), _DISAGREEMENT, address)
    return np.where(personal > 0, total, -np.inf) if any(each.personal for each in fields) else total
