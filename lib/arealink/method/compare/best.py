"""Where a field has several values, a pair's state is that of the two which agree best."""

import numpy as np

from arealink.method.compare.lanes import LANES, Lanes, every, load, store, where
from arealink.method.compare.layout import ABSENT, DIFFERENT, FIRST_BAND
from arealink.method.compare.tile import Rules, Scratch
from arealink.method.compiled import inner


@inner
def keep_best(rules: Rules, lefts: int, n: int, s: Scratch, used: int) -> int:
    """Give each left record new rows of states for such fields, from `used` on; return where they end."""
    for slot, first, end in rules.further:
        for i in range(lefts):
            for j in range(0, n, LANES):
                best = load(s.states, s.rows[i, slot] + j)
                for other in range(first, end):
                    state = load(s.states, s.rows[i, other] + j)
                    best = where(_rank(state) < _rank(best), state, best)
                store(s.states, used + j, best)
            s.rows[i, slot], used = used, used + -(-n // LANES) * LANES
    return used


@inner
def _rank(state: Lanes) -> Lanes:
    """Lowest for the rarest exact agreement; then the other levels in order, `different`, and `missing`."""
    level = where(state == DIFFERENT, every(np.uint8(ABSENT - 1)), state + (ABSENT - FIRST_BAND - 1))
    return where(state == ABSENT, state, where(state >= FIRST_BAND, state - FIRST_BAND, level))
