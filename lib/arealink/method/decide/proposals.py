"""The pairs that households propose, within whole components of records and edges."""

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Ints
from arealink.method.blocking import first_pass
from arealink.method.compare.comparer import Comparer
from arealink.method.compare.layout import Layout
from arealink.method.decide import housemates
from arealink.method.decide.rules import Conflicts, answers
from arealink.method.grouping import number
from arealink.method.hashing import combine
from arealink.method.pair_tables import compared_columns, of_pairing, with_pairing
from arealink.method.tables import table_of, take, to_numpy, with_columns
from arealink.spec.linkage import Spec
from arealink.spec.source import Pairing


def household_proposals(spec: Spec, layout: Layout, records: pa.Table, edges: pa.Table) -> pa.Table:
    """New edges between the open members of households that link. Their `log_odds` are yet to be filled in.

    The tables have the columns of `COMPONENT_RECORDS` and `COMPONENT_EDGES`.
    """
    household = number(to_numpy(records["household"]))[1]
    slim = edges.select(["rows", "active", "bound", "pairing"])
    return pa.concat_tables(
        _in_pairing(spec, layout, pairing, records, household, of_pairing(slim, pairing)) for pairing in spec.pairings
    )


def _in_pairing(
    spec: Spec, layout: Layout, pairing: Pairing, records: pa.Table, household: Ints, edges: pa.Table
) -> pa.Table:
    rows, source, member = to_numpy(edges["rows"]), to_numpy(records["source"]), to_numpy(records["member"])
    likely = rows[to_numpy(edges["active"]) & (to_numpy(edges["bound"]) >= 0.5)]
    status, is_open = (pairing.slot_of(source, to_numpy(records[name])) for name in ("household_status", "open"))
    is_open = (is_open > 0) & (status == housemates.LINKED) & np.isin(source, pairing.sources)
    blocks = housemates.proposals(household, is_open, *likely.T)
    members = take(records, blocks.left)
    places = np.arange(len(members))
    found = Comparer(layout, compared_columns(members)).every(blocks._replace(left=places, right=places))
    ends = np.stack([found.left, found.right], axis=1)
    ends = np.where(pairing.within & (blocks.left[ends[:, :1]] > blocks.left[ends[:, 1:]]), ends[:, ::-1], ends)
    new, known = blocks.left[ends], rows[is_open[rows[:, 0]]]
    both = np.vstack([new, likely])
    fresh = housemates.together(member[both], household[both], np.arange(len(both)) >= len(new))[: len(new)]
    fresh &= ~np.isin(new @ [len(records) + 1, 1], known @ [len(records) + 1, 1])
    fresh &= np.equal(*to_numpy(records["component"])[new].T)
    new, ends, codes = new[fresh], ends[fresh], to_numpy(members["codes"])
    hashes, yes = to_numpy(records["hash"])[new], np.ones(len(new), bool)
    table = table_of(
        ends=to_numpy(records["number"])[new],
        areas=to_numpy(records["area"])[new],
        log_odds=np.zeros(len(new)),
        passes=first_pass(layout, members, *ends.T).astype(np.int8),
        pattern=found.pattern[fresh],
        answer=answers(spec, layout, Conflicts.of(spec, layout, members), codes, ends),
    )
    return with_columns(
        with_pairing(table, pairing),
        worth=np.ones(len(new), np.float32),
        shift=np.zeros(len(new), np.float32),
        bound=np.zeros(len(new)),
        active=yes,
        together=yes,
        household_status=status[new],
        hash=combine(hashes.min(axis=1), hashes.max(axis=1)),
        right_id=take(records["id"], new[:, 1]),
        rows=new,
    )
