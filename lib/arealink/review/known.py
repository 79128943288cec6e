"""What the answers so far make of some pairs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.labels.answers import Answer, sure
from arealink.labels.implied import Implied
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.grouping import number
from arealink.method.tables import among, take, texts, to_numpy, whole
from arealink.review.gain import given
from arealink.runs.names import IDS, Pair, pairings_of
from arealink.spec.linkage import Spec


@dataclass(frozen=True)
class Known:
    """Its methods take a table of `id_left`, `id_right` and `probability`."""

    spec: Spec
    answers: Mapping[Pair, Answer]
    implied: Implied
    ids: pa.Array

    @staticmethod
    def of(spec: Spec, answers: Mapping[Pair, Answer]) -> "Known":
        return Known(spec, answers, Implied(spec, sure(answers)), texts([name for pair in answers for name in pair]))

    def verdicts(self, pairs: pa.Table) -> tuple[Ints, Flags]:
        """For each pair: 1 if it is known to be a match, -1 if known not to be, or else 0; and whether it was asked."""
        verdict, asked = np.zeros(len(pairs), np.int8), np.zeros(len(pairs), bool)
        rows = np.flatnonzero(among(pairs["id_left"], self.ids) | among(pairs["id_right"], self.ids))
        near = pairs_in(take(pairs, rows))
        verdict[rows] = [{True: 1, False: -1, None: 0}[self.implied.verdict(pair)] for pair in near]
        asked[rows] = [pair in self.answers for pair in near]
        return verdict, asked

    def probabilities(self, pairs: pa.Table) -> Floats:
        return given(self.ends(pairs), to_numpy(pairs["probability"]), self.verdicts(pairs)[0])

    def ends(self, pairs: pa.Table) -> Ints:
        """As `gains` wants them."""
        pairing, own = pairings_of(self.spec, pairs), np.arange(len(pairs))
        once = np.array([each.exclusive for each in self.spec.pairings])[pairing]
        records = np.stack([to_numpy(pc.dictionary_encode(whole(pairs[name])).indices) for name in IDS], axis=1)
        nodes = np.where(once, records * np.int64(len(self.spec.pairings)) + pairing[:, None], -1 - own[:, None])
        return np.stack([number(nodes[:, 0])[1], number(nodes[:, 1])[1] + len(pairs)], axis=1)


def pairs_in(table: pa.Table) -> list[Pair]:
    return list(zip(*(table[name].to_pylist() for name in IDS), strict=True))
