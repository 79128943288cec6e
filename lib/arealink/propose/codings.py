"""Columns that hold one thing in different codes, such as OR and Oregon. Likely matches show which go together."""

from collections.abc import Mapping

import numpy as np

from arealink.method.arrays import Ints
from arealink.method.graph import components
from arealink.propose.traits import Trait

_KINDS = ("category", "area", "birthplace", "sex", "text")
_MOST_CODES = 300
_LEAST_MATCHES = 3
"""So many likely matches must show that two codes go together. So no value that is one person's alone is written."""
_GAIN = 0.2
"""How much more of the likely matches' agreement a recoding must bring, as a share of what chance leaves."""


def is_coded(trait: Trait) -> bool:
    return trait.kind in _KINDS and trait.part is None and trait.first.distinct <= _MOST_CODES


def beyond_chance(left: Ints, right: Ints) -> float:
    """Cohen's kappa of two lists of codes: 1 if they always agree, and 0 if they do no more often than by chance."""
    size = max(left.max(), right.max()) + 1
    chance = np.bincount(left, minlength=size) @ np.bincount(right, minlength=size) / len(left) ** 2
    return float(max((left == right).mean() - chance, 0) / max(1 - float(chance), 0.05))


def translation(left: Ints, right: Ints) -> tuple[Ints, float]:
    """From the two ends' codes of some likely matches: the pairs of codes [n, 2] that mean the same, and the kappa of
    the matches once they are recoded. There are no pairs if the codes agree nearly as well as they are.

    Two codes go together if most matches that have one of them have the other. So several may go with one.
    """
    plain, size = beyond_chance(left, right), max(left.max(), right.max()) + 1
    cells, counts = np.unique(left * size + right, return_counts=True)
    first, second = np.divmod(cells, size)
    usual = (counts >= _LEAST_MATCHES) & (2 * counts > np.minimum(np.bincount(left)[first], np.bincount(right)[second]))
    meaning = components(2 * size, first[usual], size + second[usual])
    recoded = beyond_chance(meaning[left], meaning[size + right])
    if recoded < max(plain + _GAIN, 0.5):
        return np.zeros((0, 2), np.int64), plain
    return np.column_stack([first[usual], second[usual]]), recoded


def recodings(
    values: list[str], codes: Mapping[int, Ints], ends: Mapping[tuple[int, int], Ints]
) -> dict[int, dict[str, str]]:
    """For each file that needs it, what to write in place of some of its values.

    `codes` are each file's positions in `values`, and `ends` [matches, 2] those of each two files' likely matches.
    Values that go together are all written as the first file that has any of them writes its commonest in a match.
    """
    size, same, translated = len(values), [], False
    for files, own in ends.items():
        pairs = translation(*own.T)[0]
        translated |= len(pairs) > 0
        same.append((pairs if len(pairs) else np.arange(size)[:, None].repeat(2, axis=1)) + np.multiply(files, size))
    if not translated:
        return {}
    counts = np.zeros((max(codes) + 1, size), np.int64)
    for k, own in codes.items():
        counts[k] = np.bincount(own + 1, minlength=size + 1)[1:] > 0
    for files, own in ends.items():
        np.add.at(counts, (np.array(files), own), 1)
    meaning = components(counts.size, *np.vstack(same).T).reshape(counts.shape)
    shared = np.bincount(meaning[counts > 0], minlength=counts.size) > 1
    spelling: dict[int, str] = {}
    found: dict[int, dict[str, str]] = {}
    for k in codes:
        for code in (
            code for code in np.argsort(-counts[k], kind="stable") if counts[k, code] and shared[meaning[k, code]]
        ):
            value = values[code]
            label = spelling.setdefault(meaning[k, code], f"{value} {k}" if value in spelling.values() else value)
            if label != value:
                found.setdefault(k, {})[value] = label
    return {k: dict(sorted(own.items())) for k, own in found.items()}
