"""Sums over decided pairs and records, by area, by pass and by the groups that the user names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.method.arrays import Flags, Floats, Ints
from arealink.method.compare.layout import Layout
from arealink.method.decide.intervals import BANDS
from arealink.method.decide.overview import Clusters, area_histograms, count_clusters
from arealink.method.decide.rule import LINK, REVIEW, STATUSES, Edges
from arealink.method.decide.rules import FIRST_RULE
from arealink.method.grouping import add_up, number
from arealink.method.odds import probability_of
from arealink.method.tables import to_numpy, whole
from arealink.spec.linkage import Spec

MAX_GROUPS = 1000
PAIR_SUMS = (
    "links",
    "review",
    "false",
    "false_variance",
    "missed",
    "missed_variance",
    "in_review",
    "recovered",
    "lifted",
    "tied",
    "likely_missed",
    "joined",
    "implied",
    "likely_false",
    "once_claimed",
    "once_false",
    "once_missed",
    "below_even",
    "above_even",
    "above_ten",
    "above_hundred",
)
"""`recovered` and `lifted` are the matches that households found: that no pass proposed, and that scored too low.
`joined` are the edges within a cluster that are not links, and `implied` its pairs that were never scored.
`likely_missed` and `likely_false` are of the pairs from 0.5. Those called `once` are of the pairs between sources that
list people once. The last four count the pairs in each of the `BANDS`."""
RECORD_SUMS = (*STATUSES, "people", "expected_duplicates", "duplicates")
"""For each source. A person counts in the source, the area and the group of their first record."""


@dataclass(frozen=True)
class Sums:
    """A row of `areas` or `groups` holds PAIR_SUMS, then each source's RECORD_SUMS, and then how many records lack each
    field."""

    areas: Floats
    passes: Floats
    """[passes + 2, PAIR_SUMS]"""
    pairings: Floats
    """[pairings, PAIR_SUMS]"""
    rules: Floats
    """[rules + 1, 2]: the listed pairs that each rule settles, and the conflicts among them. The last row has the links
    that were refused because their clusters conflict."""
    groups: dict[tuple[str, str | None], Floats]
    """By column and value. A pair is in its left record's group."""
    clusters: Clusters
    """Only where a person may have three records or more."""
    histograms: Floats
    """The `area_histograms` of the listed pairs."""


@dataclass(frozen=True)
class Decided:
    """Some edges, and what is known of each once it is decided."""

    edges: Edges
    decision: Ints
    tied: Flags
    area: Ints
    passes: Ints
    by_household: Flags
    pairing: Ints
    listed: Flags
    conflict: Flags
    weight: Floats


class Outcomes(NamedTuple):
    """What became of each record."""

    status: Ints
    cluster: Ints
    """As links join it."""
    person: Ints
    """As duplicates join it too."""
    first: Flags
    """Whether it is the first record of its person."""
    expected_duplicate: Floats
    duplicate: Floats


def sum_up(spec: Spec, layout: Layout, areas: int, records: pa.Table, outcomes: Outcomes, decided: Decided) -> Sums:
    edges, decision, tied, area, passes, by_household, pairing, listed, conflict, weight = vars(decided).values()
    source, sources = to_numpy(records["source"]).astype(np.int64), len(spec.sides)
    p, link, review, unproposed = edges.probability, decision == LINK, decision == REVIEW, passes >= len(layout.passes)
    within, pairs, together, implied = _in_clusters(edges, outcomes.cluster if spec.clustered else None)
    claimed, spread = link | within, p * (1 - p) * together
    missed = p * pairs * ~claimed
    band = np.where(edges.answer == 0, np.searchsorted(probability_of(BANDS), p, "right"), 0)
    false, once = (1 - p) * pairs * claimed, np.array([all(each.exclusive) for each in spec.pairings])[pairing]
    # A cluster's pairs between such sources are shared among its links, since not every one of them is an edge.
    members, cluster = (
        add_up(outcomes.cluster, np.array(spec.once)[source], len(records)),
        outcomes.cluster[edges.rows[:, 0]],
    )
    once_claimed = link * (members * (members - 1) / 2 / add_up(cluster, link, len(records)).clip(1))[cluster]
    terms = (
        link, review, false, spread * claimed, missed, spread * ~claimed, p * review,
        p * unproposed, p * (by_household & ~unproposed), tied,
        missed * (p >= 0.5), within & ~link, implied, (1 - p) * (p >= 0.5) * (edges.answer >= 0),
        once_claimed, false * once, missed * once,
        *(band == k for k in range(1, len(BANDS))),
    )  # fmt: skip
    fields = len(layout.fields)
    record, field = np.divmod(np.flatnonzero(to_numpy(records["codes"]) == 0), fields)

    def of_pairs(group: Ints, size: int) -> Floats:
        return np.stack([add_up(group, term, size) for term in terms], axis=1)

    def of_both(pair_group: Ints, record_group: Ints, size: int) -> Floats:
        cell, cells = record_group * sources + source, size * sources
        statuses = add_up(cell * len(STATUSES) + outcomes.status, None, cells * len(STATUSES)).reshape(cells, -1)
        statuses = np.column_stack([statuses, *(add_up(cell, own, cells) for own in outcomes[3:])])
        lacking = add_up(record_group[record] * fields + field, None, size * fields).reshape(size, fields)
        return np.hstack([of_pairs(pair_group, size), statuses.reshape(size, -1), lacking])

    groups: dict[tuple[str, str | None], Floats] = {}
    for g, name in enumerate(spec.groups):
        coded = whole(records[f"group_{g}"]).dictionary_encode(null_encoding="encode")
        _check_groups(name, len(coded.dictionary))
        group = to_numpy(coded.indices).astype(np.int64)
        sums = of_both(group[edges.rows[:, 0]], group, len(coded.dictionary))
        groups |= {(name, value): row for value, row in zip(coded.dictionary.to_pylist(), sums, strict=True)}
    by_area = of_both(area % (areas + 1), to_numpy(records["area"]).astype(np.int64) % (areas + 1), areas + 1)
    rule, rules = np.abs(edges.answer).astype(np.int64) - FIRST_RULE, len(spec.all_rules)
    ruled = [add_up(np.where(rule >= 0, rule, rules), own, rules + 1) for own in (listed & (rule >= 0), conflict)]
    passes_and_pairings = of_pairs(passes * len(spec.pairings) + pairing, (len(layout.passes) + 2) * len(spec.pairings))
    both = passes_and_pairings.reshape(-1, len(spec.pairings), len(terms))
    clusters = count_clusters(outcomes.person, source, edges) if spec.clustered else Counter()
    histograms = area_histograms(area[listed] % (areas + 1), areas + 1, weight[listed], p[listed])
    return Sums(by_area, both.sum(axis=1), both.sum(axis=0), np.stack(ruled, axis=1), groups, clusters, histograms)


def _in_clusters(edges: Edges, cluster: Ints | None) -> tuple[Flags, Floats, Floats, Floats]:
    """For each edge: whether it lies within a cluster; how many pairs it stands for, since not every pair is an edge;
    how many pairs stand or fall with it; and its part of its cluster's pairs that have no edge."""
    if cluster is None:
        ones = np.ones(len(edges.rows))
        return ones == 0, ones, ones, 0 * ones
    first, second = (ends := np.append(cluster, len(cluster))[edges.rows]).T
    size, within = np.append(np.bincount(cluster, minlength=len(cluster)), 1).astype(float), first == second
    scored = np.maximum(add_up(first, within, len(size)), 1)
    implied = (size * (size - 1) / 2 / scored - 1)[first] * within
    # A record's edges to a cluster stand for all its pairs with that cluster.
    tie = number((edges.rows * len(size) + ends[:, ::-1]).ravel())[1].reshape(-1, 2)
    pairs = ((size[ends[:, ::-1]] - within[:, None]) / np.bincount(tie.ravel())[tie]).mean(axis=1)
    return within, pairs, np.where(within, size[first] - 1, size[first] * size[second]), implied


def merge_sums(parts: Sequence[Sums]) -> Sums:
    groups: dict[tuple[str, str | None], Floats] = {}
    for key, sums in (item for part in parts for item in part.groups.items()):
        groups[key] = groups.get(key, 0) + sums
    ordered = sorted(groups, key=lambda key: (key[0], key[1] is None, key[1] or ""))
    areas, passes, pairings, rules, histograms = (
        np.sum([getattr(part, name) for part in parts], axis=0)
        for name in ("areas", "passes", "pairings", "rules", "histograms")
    )
    clusters: Clusters = sum((part.clusters for part in parts), Counter())
    return Sums(areas, passes, pairings, rules, {key: groups[key] for key in ordered}, clusters, histograms)


def _check_groups(name: str, values: int) -> None:
    if values > MAX_GROUPS:
        raise InputError(f'groups: "{name}" has over {MAX_GROUPS:,} values. Name a column with a few, such as sex')
