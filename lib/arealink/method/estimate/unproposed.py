"""How many matches no pass proposes, by capture and recapture: each pass is one chance to catch a match.

Many matches that a single pass catches mean many that none does. Chao's (1987) estimator allows for some matches being
harder to catch than others, as those with several errors are, and does not rest on the model of the matches.
"""

from collections.abc import Sequence

import numpy as np

from arealink.method.arrays import Floats, Levels
from arealink.method.compare.layout import EXACT
from arealink.method.estimate.guesses import Setting
from arealink.method.estimate.table import Columns


def unproposed_share(setting: Setting, levels: Levels, matches: Floats) -> float:
    """The share of all matches that agree on no pass's key, from the expected `matches` of each proposed pattern."""
    passes = setting.passes
    if not all(passes):
        return 0.0
    caught = np.sum([(levels[:, list(key)] == EXACT).all(axis=1) for key in passes], axis=0)
    once, twice = matches @ (caught == 1), matches @ (caught == 2)
    unseen = (1 - 1 / len(passes)) * once * max(once - 1, 0) / (2 * (twice + 1))
    return float(min(unseen / max(unseen + matches.sum(), 1), 0.9))


def required_by_every_pass(columns: Columns, passes: Sequence[Sequence[int]]) -> str | None:
    """What a match must agree on to be proposed at all, if anything: no count shows how many matches do not."""
    layout = columns.layout
    keys = [{f if (parent := layout.fields[f].parent) is None else parent for f in key} for key in passes]
    if shared := set.intersection(*keys):
        return layout.names[min(shared)]
    return "some part of the address" if all(key & set(columns.address) for key in keys) else None
