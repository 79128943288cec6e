"""Which given names are nicknames of which, from the `nicknames` package."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Levels
from arealink.method.tables import texts


@dataclass(frozen=True)
class Nicknames:
    """Name k is `names[k - 1]`; `related[j, k]` is 1 where either is a nickname of the other. Row 0 is empty."""

    names: pa.Array
    related: Levels


@cache
def nicknames() -> Nicknames:
    from nicknames import NickNamer

    pairs = [(name.upper(), short.upper()) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    names, numbers = np.unique(np.array(pairs), return_inverse=True)
    first, second = numbers.reshape(-1, 2).T + 1
    related = np.zeros((len(names) + 1, len(names) + 1), np.uint8)
    related[first, second] = related[second, first] = 1
    return Nicknames(texts(names.tolist()), related)
