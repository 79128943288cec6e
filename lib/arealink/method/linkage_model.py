"""A pairing's whole model: the pool, each area's parameters and the collective model; and the log odds that it
gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.method.arrays import Array, Floats, Ints, Levels
from arealink.method.compare.layout import ABSENT, STATES_PER_INTEGER
from arealink.method.decide.collective import CollectiveModel, Evidence, features_of
from arealink.method.decide.learn import neutral
from arealink.method.estimate.fitted import Pool, class_logs, match_log_odds, pooled_logs
from arealink.method.estimate.table import OTHER, Columns
from arealink.method.estimate.unproposed import required_by_every_pass
from arealink.method.grouping import find
from arealink.method.mixture import Mixture
from arealink.method.tables import table_of, to_numpy
from arealink.spec.linkage import Spec

DAMAGED = "{} is not an arealink model, or is damaged. Give the model.json of a run, as the run wrote it"


@dataclass(frozen=True)
class LinkageModel:
    sources: tuple[str, ...]
    """The names of its left and its right source."""
    columns: Sequence[str]
    levels: Sequence[Sequence[str]]
    passes: Sequence[str]
    pool: Pool
    area_names: list[str]
    areas: Mixture | None
    """A group for each of `area_names`."""
    collective: CollectiveModel | None = None
    """What rivals and households taught. It is learned after scoring."""

    def for_areas(self, names: Sequence[str]) -> Mixture:
        """A group for each area named, the pool's where the model has not seen it; then one for pairs across areas."""
        known, every = self._groups
        return every.take([*(known.get(name, 1) for name in names), 0])

    @cached_property
    def _groups(self) -> tuple[dict[str, int], Mixture]:
        every = Mixture.stack([self.pool.mixture, self.pool.within, *([] if self.areas is None else [self.areas])])
        return {name: k for k, name in enumerate(self.area_names, 2)}, every

    def updated(self, pool: Pool, names: list[str], areas: Mixture | None) -> "LinkageModel":
        """With another pool, and `areas` in place of its own of those `names`."""
        kept = np.flatnonzero(~np.isin(self.area_names, names))
        parts = [*([self.areas.take(kept)] if self.areas is not None and len(kept) else []), *filter(None, [areas])]
        names = [*(self.area_names[k] for k in kept), *names]
        return replace(self, pool=pool, area_names=names, areas=Mixture.stack(parts) if parts else None)

    def has(self, columns: Columns) -> bool:
        return (list(self.columns), list(map(tuple, self.levels))) == (list(columns.names), list(columns.level_names))

    def check_fits(self, columns: Columns, name: str) -> None:
        """Refuse a configuration whose patterns mean something else."""
        given = dict(zip(columns.names, map(list, columns.level_names), strict=True))
        own = dict(zip(self.columns, map(list, self.levels), strict=True))
        remedy = "Use the configuration that it was fitted with, or leave out --model"
        if not self.has(columns):
            odd = [column for column in {**own, **given} if own.get(column) != given.get(column)]
            raise InputError(f"{name} has other fields or levels ({', '.join(odd) or 'their order'}). {remedy}")
        if list(self.passes) != list(columns.layout.pass_names[: len(self.passes)]):
            raise InputError(
                f"{name} has the passes {'; '.join(self.passes)}. {remedy}. Further passes may follow those"
            )
        passes = columns.layout.passes
        required = required_by_every_pass(columns, passes[: len(self.passes)])
        if required not in (None, required_by_every_pass(columns, passes)):
            raise InputError(
                f"every pass of {name} requires {required}, so it has never seen the matches that differ on that, "
                "which the added passes are for. Leave out --model, to fit it again"
            )
        if not self._is_whole(columns):
            raise InputError(DAMAGED.format(name))

    def _is_whole(self, columns: Columns) -> bool:
        """Whether every array has the shape that these columns and passes call for."""
        pool, passes = self.pool, len(self.passes)
        shapes = {(each.sizes, each.shares.shape) for each in (pool.mixture, pool.within)}
        if shapes != {(columns.sizes, (1, OTHER + passes))}:
            return False
        if (pool.u.shape, pool.classes.key_present.shape) != ((sum(columns.sizes),), (passes,)):
            return False
        families = zip(pool.classes.dependence, (1, 1, passes), strict=True)
        if not all(each.fits(columns.sizes, classes) for family, classes in families for each in family):
            return False
        if self.collective is None or not self.collective.corrections.size:  # an earlier format's deduplication
            return True
        pattern = np.zeros((1, columns.layout.pattern_width), np.uint32)
        features = features_of(columns, pool, Evidence(np.zeros(1), pattern, np.zeros(1, bool), np.zeros((1, 2), int)))
        blank = vars(neutral(len(features.cells), len(columns.layout.fields)))
        # Format 1 has no `lacking`, which is then empty.
        learned = {key: own for key, own in vars(self.collective).items() if own.size or key != "lacking"}
        return all(own.size == blank[key].size for key, own in learned.items())


def for_pairings(models: Sequence[LinkageModel], spec: Spec, name: str) -> list[LinkageModel]:
    """The saved model of each of a configuration's pairings. Where there are several, they go by their sources."""
    if len(models) == len(spec.pairings) == 1:
        return [replace(models[0], sources=spec.names_of(spec.pairings[0]))]
    saved = {model.sources: model for model in models}
    for left, right in map(spec.names_of, spec.pairings):
        if (left, right) not in saved:
            remedy = "Give the sources the names and the order that it was fitted with, or leave out --model"
            raise InputError(f"{name} has no model of {left} against {right}. {remedy}")
    return [saved[spec.names_of(pairing)] for pairing in spec.pairings]


def stacked_tables(tables: Sequence[Floats]) -> Floats:
    """Several pairings' tables [areas, cells] as one, in which zeros fill up the shorter."""
    width = max(each.shape[1] for each in tables)
    return np.vstack([np.pad(each, [(0, 0), (0, width - each.shape[1])]) for each in tables])


def area_tables(models: Sequence[LinkageModel], names: Sequence[str], areas: Ints) -> pa.Table:
    """Rows of `AREA_TABLES`: every pairing's parameters in some `areas` (ascending), of all that have these `names`."""
    mixtures = [model.for_areas([names[area] for area in areas]) for model in models]
    return table_of(
        area=np.tile(areas.astype(np.int64), len(models)),
        shares=np.vstack([each.shares[:-1] for each in mixtures]),
        tables=stacked_tables([each.tables[:-1] for each in mixtures]),
        pairing=np.arange(len(models), dtype=np.int16).repeat(len(areas)),
    )


def area_logs(
    columns: Columns,
    pools: Sequence[Pool],
    tables: pa.Table | None,
    pairing: int,
    area: Ints,
    passes: Ints,
    levels: Levels,
) -> Floats:
    """`class_logs` of one pairing's rows, sorted by `area`, by those areas' `area_tables`. Area -1 takes the pool's."""
    own, group = np.unique(area, return_inverse=True)
    mixture = pools[pairing].mixture
    if tables is not None:
        rows = np.flatnonzero((to_numpy(tables["pairing"]) == pairing) & np.isin(to_numpy(tables["area"]), own))
        known, shares, cells = (to_numpy(tables[name]).take(rows, axis=0) for name in ("area", "shares", "tables"))
        shares, cells = (
            np.vstack([mixture.shares, shares]),
            np.vstack([mixture.tables, cells[:, : mixture.tables.shape[1]]]),
        )
        place = find(known, own) + 1
        mixture = Mixture(mixture.sizes, mixture.interactions, shares[place], cells[place])
    return class_logs(columns, pools[pairing].classes, mixture, passes, levels, group)


def pair_log_odds(
    columns: Columns,
    pools: Sequence[Pool],
    tables: pa.Table | None,
    pairing: Ints,
    areas: Ints,
    passes: Ints,
    pattern: Array,
) -> Floats:
    """The log odds of any pairs, each alone: by its area's model if a pass proposes it within one, else the pool's."""
    area, levels, log_odds = scoring_area(areas, passes), columns.levels(pattern), np.empty(len(passes))
    for k in np.unique(pairing).tolist():
        if len(rows := np.flatnonzero((pairing == k) & (area < 0))):
            log_odds[rows] = match_log_odds(pooled_logs(columns, pools[k], passes[rows], levels[rows]))
        rows = np.flatnonzero((pairing == k) & (area >= 0))
        if len(rows := rows[np.argsort(area[rows])]):
            log_odds[rows] = match_log_odds(
                area_logs(columns, pools, tables, k, area[rows], passes[rows], levels[rows])
            )
    return log_odds


def log_odds_by_field(
    columns: Columns, pools: Sequence[Pool], tables: pa.Table, pairing: Ints, areas: Ints, passes: Ints, pattern: Array
) -> Floats:
    """[fields + 1]: one pair's log odds with all its fields hidden, and then as each is revealed in turn."""
    rows = len(columns.layout.fields) + 1
    pairing, areas, passes, hidden = (np.repeat(each, rows, axis=0) for each in (pairing, areas, passes, pattern))
    for k, slot in enumerate(columns.layout.slots):
        hidden[: slot.field + 1, k // STATES_PER_INTEGER] |= np.uint32(ABSENT << 4 * (k % STATES_PER_INTEGER))
    return pair_log_odds(columns, pools, tables, pairing, areas, passes, hidden)


def scoring_area(areas: Ints, passes: Ints) -> Ints:
    """For pairs whose records have `areas` [pairs, 2], the area whose model scores each, or -1 for the pool."""
    return np.where((areas[:, 0] == areas[:, 1]) & (passes >= 0), areas[:, 0], -1)
