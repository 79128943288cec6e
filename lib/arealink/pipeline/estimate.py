"""The third stage: fit the pool on the driver, from capped counts, and then every area on the executors."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from arealink.engines import Inbox, Step
from arealink.files.storage import Folder
from arealink.method.arrays import Array, Floats
from arealink.method.estimate import design, variation
from arealink.method.estimate.areas import ALONE, AreaData, AreaFits, fit_areas
from arealink.method.estimate.check import check_fit
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.diagnose import area_flags, diagnose
from arealink.method.estimate.labelled import Labelled
from arealink.method.estimate.model import Pool, chance_of, odds_of, pooled_logs
from arealink.method.estimate.pool import PoolFit, fit_pool
from arealink.method.estimate.shares import carry_over
from arealink.method.estimate.start import Setting, by_chance, closest_levels
from arealink.method.estimate.table import MATCH, Columns
from arealink.method.estimate.unproposed import unproposed_share
from arealink.method.mixture import Mixture
from arealink.pipeline.count import Counted, by_area
from arealink.pipeline.job import Job, part
from arealink.pipeline.labels import Labels
from arealink.pipeline.model import Model, save_model
from arealink.pipeline.neighbours import find_neighbours
from arealink.pipeline.parameters import Fitted, write_parameters
from arealink.pipeline.read import Read
from arealink.progress import track

COMPARED_AREAS = 130
"""Enough to learn how much areas differ. Of more, only every second or third and so on is looked at for that."""


@dataclass(frozen=True)
class Estimated:
    """Its folder has model.json with its areas, and parameters.csv. Arrays are by area."""

    folder: Folder
    fitted: Fitted
    warnings: list[str]

    @property
    def model(self) -> str:
        return f"{self.folder.uri}/model.json"


def estimate(job: Job, read: Read, counted: Counted, labels: Labels, saved: Model | None, folder: Folder) -> Estimated:
    """Fit the model or, given a `saved` one, only how common its classes are in these files."""
    spec, columns, counts = job.spec, Columns(job.layout), counted.pool
    present = (read.present[[0, -1]] / np.array(read.sizes)[:, None]).prod(axis=0)
    chance = by_chance(columns, columns.levels(counted.chance.pattern), counted.chance.count)
    levels = columns.levels(counts.pattern)
    setting = Setting(spec, columns, read.sizes, chance, present, closest_levels(columns, levels))
    key_present = (read.keyed[[0, -1], :-1] / np.array(read.sizes)[:, None]).prod(axis=0)
    neighbours = find_neighbours(job, counted, Closeness(setting))
    capacity = neighbours.capacity
    # Files that give the very same random pairs are those that the model was fitted to, and its shares are theirs.
    relearn = saved is not None and not np.array_equal(saved.pool.chance, np.concatenate(chance))
    with track("fit the pool"):
        if saved is None:
            fit = fit_pool(setting, counts, counted.kin, key_present, labels.proposed, capacity)
        else:
            pool = saved.pool
            fit = PoolFit(carry_over(setting, pool, counts, key_present, capacity) if relearn else pool, 0, True)
    pool, warnings = fit.pool, diagnose(setting, fit, counts, read.present) if saved is None else []
    probability = chance_of(odds_of(pooled_logs(columns, pool, counts.passes, levels)))
    crowded = np.flatnonzero(capacity.weight < 1)
    data = AreaData(read.records[[0, -1], :-1], counted.pairs[:-1], counts.hashes[crowded], capacity.weight[crowded])

    def each_area(label: str, strength: Floats | None, every: int = 1) -> AreaFits:
        given = None if saved is None else saved.for_areas(read.areas)
        folder = counted.folder / "counts"
        work = partial(_fit_home, setting, pool, data, labels.proposed, strength, given, relearn, every, folder)
        return _in_order(
            pool, len(read.areas), job.engine.run([Step(label, len(counted.homes), work)]) if data.pairs.any() else []
        )

    def measured(fits: AreaFits) -> tuple[Floats, variation.Variation]:
        effects = variation.design_effects(fits.totals, data.records.astype(float), correlation, any(spec.exclusive))
        return effects, variation.measure(columns, fits.seen, effects)

    refit, correlation = saved is None and spec.model.areas != "pooled", design.correlation(counted.record_sums)
    fits = each_area("compare areas", None, max(len(read.areas) // COMPARED_AREAS, 1) if refit else 1)
    effects, varied = measured(fits)
    fixed = {"separate": ALONE, "pooled": 1e18}.get(spec.model.areas)
    strength = varied.strength if fixed is None else np.full_like(varied.strength, fixed)
    if refit:
        fits = each_area("fit areas", strength)
        effects, varied = measured(fits)
    has_pairs = data.pairs.sum(axis=1) > 0
    areas = (
        Mixture(pool.within.sizes, pool.within.interactions, fits.shares[has_pairs], fits.tables[has_pairs])
        if has_pairs.any()
        else None
    )
    names = [name for name, has in zip(read.areas, has_pairs, strict=True) if has]
    model = Model(columns.names, columns.level_names, job.layout.pass_names, pool, names, areas)
    if saved is not None:
        model = saved.updated(pool, names, areas) if relearn else saved
    save_model(model, folder)

    own = model.for_areas(read.areas)
    marginals = fits.marginals if saved is None else own.marginals()[:-1]
    errors = variation.standard_errors(columns, marginals, fits.seen, effects, varied.between, strength)
    fitted = Fitted(
        shares=own.shares,
        matches=np.append(
            fits.totals[:, MATCH],
            max(pool.matches - fits.totals[:, MATCH].sum(), 0),
        ),
        iterations=np.append(fits.iterations, fit.iterations),
        converged=np.append(fits.converged, fit.converged),
        flags=area_flags(columns, data, fits),
        strength=strength,
        differ=variation.p_values(varied.statistic, varied.degrees),
        unproposed_share=unproposed_share(columns, levels, counts.count * capacity.weight * probability),
        check=check_fit(Closeness(setting), levels, counts.count, probability, capacity),
        crossing=neighbours.crossing_shares(read.records[[0, -1]]),
    )
    totals = pool.mixture.shares * pool.pairs
    overall = variation.design_effects(totals, np.array(read.sizes, float)[:, None], correlation, any(spec.exclusive))[
        0
    ]
    write_parameters(
        folder,
        columns,
        pool,
        read.areas,
        marginals,
        errors,
        totals.T * columns.observed(pool.mixture.marginals()[0], present) / overall,
    )
    return Estimated(folder, fitted, warnings)


def _fit_home(
    setting: Setting,
    pool: Pool,
    data: AreaData,
    labelled: Labelled,
    strength: Floats | None,
    saved: Mixture | None,
    relearn: bool,
    every: int,
    counts: Folder,
    home: int,
    _: Inbox,
) -> Iterator[AreaFits]:
    if counts.has(part(home)):
        area, table = by_area(counts.read(part(home)))
        rows = np.flatnonzero((area >= 0) & (area % every == 0))
        yield from fit_areas(setting, pool, data, area[rows], table.take(rows), labelled, strength, saved, relearn)


def _in_order(pool: Pool, areas: int, parts: list[AreaFits]) -> AreaFits:
    """Every area's fit. One with no pairs has the pool's parameters."""
    within, marginals = pool.within, pool.within.marginals()
    blank: tuple[Array, ...] = (
        np.zeros(1, int),
        within.shares,
        within.tables,
        0 * within.shares,
        0 * marginals,
        marginals,
        np.zeros(1, int),
        np.ones(1, bool),
    )
    fits = AreaFits(*(array.repeat(areas, axis=0) for array in blank))
    for some in parts:
        for name in (item.name for item in fields(AreaFits)):
            getattr(fits, name)[some.area] = getattr(some, name)
    return fits
