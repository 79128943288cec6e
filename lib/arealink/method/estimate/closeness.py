"""How close a pair is by the rarity of its agreements alone. Nothing here is fitted, so nothing here can drift.

The weights are those of a typical match against a random pair. Names, birth dates and identifiers count in full. The
other fields may depend on each other in ways that are not yet known, so each counts for less than the one before.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arealink.method.arrays import Flags, Floats, Levels
from arealink.method.compare.layout import DIFFERENT
from arealink.method.estimate.dependence import states_of
from arealink.method.estimate.guesses import Setting, typical_match
from arealink.method.mixture import MISSING

DISCOUNT = 0.7
"""What each further agreement is worth, as a share of the one before. Among the parts of an address it is squared."""
SURE = float(np.log(99))


@dataclass(frozen=True)
class Closeness:
    setting: Setting

    def log_odds(self, levels: Levels) -> Floats:
        """[rows]: of a match, if each record had one."""
        columns, layout = self.setting.columns, self.setting.columns.layout
        weights = np.zeros((len(layout.fields), len(levels)), np.float32)
        for c, state in enumerate(states_of(levels, columns.sizes)):
            if layout.fields[f := columns.field(c)].parent is None:
                weights[f] += self._weights[c][state]
        parts, wholes = layout.with_role("given_name", "surname", "initial"), layout.with_role("full_name")
        own = [f for f in self.setting.identifying if f not in parts + wholes]
        places = [f for f in columns.address if f not in parts + wholes + own]
        others = [f for f in range(len(weights)) if f not in parts + wholes + own + places]
        name = weights[parts].sum(axis=0)
        for whole in wholes:  # it says again what its parts say, so it counts only where it says more or they nothing
            name = np.where(
                name == 0, weights[whole], np.where(weights[whole] > 0, np.maximum(weights[whole], name), name)
            )
        address = _discounted(np.maximum(weights[places], 0), DISCOUNT**2)
        agreed = _discounted(np.vstack([address, np.maximum(weights[others], 0)]), DISCOUNT)
        differed = _discounted(np.maximum(-weights[places + others], 0), DISCOUNT**2)
        return np.asarray(name + weights[own].sum(axis=0) + agreed - differed - np.log(max(self.setting.sizes)), float)

    def sure(self, levels: Levels, log_odds: Floats) -> Flags:
        """The pairs that are matches beyond doubt: they are close, and at least two fields in three agree."""
        fields = levels[:, : len(self.setting.columns.layout.fields)]
        differing, present = (fields == DIFFERENT).sum(axis=1), (fields != MISSING).sum(axis=1)
        return np.asarray((log_odds > SURE) & (3 * differing <= present))

    @cached_property
    def _weights(self) -> list[Floats]:
        """For each column, by state."""
        return [np.append(np.log(m / u), 0) for m, u in zip(typical_match(self.setting), self.setting.u, strict=True)]


def _discounted(weights: Floats, rate: float) -> Floats:
    """The sum over the first axis, largest first, with each term worth `rate` times the one before."""
    return np.asarray(rate ** np.arange(len(weights))[::-1] @ np.sort(weights, axis=0))
