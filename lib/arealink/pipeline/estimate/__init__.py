"""The stage "estimate": fit each pairing's pool on the driver, from capped counts, and then every area in its
partition."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Inputs, Output, Step, Total, by_key, listed
from arealink.engines.local import machine_cores
from arealink.files.sheets import write_sheet
from arealink.files.storage import Folder
from arealink.method.added_passes import with_added_passes
from arealink.method.arrays import Floats, Ints
from arealink.method.estimate import design, variation
from arealink.method.estimate.across_sources import shrunk
from arealink.method.estimate.area_fits import ALONE, AreaData, AreaFits, every_area, fit_areas
from arealink.method.estimate.check import check_fit
from arealink.method.estimate.closeness import Closeness
from arealink.method.estimate.counts import Counts, by_area
from arealink.method.estimate.diagnose import area_flags, diagnose
from arealink.method.estimate.fitted import match_log_odds, pooled_logs
from arealink.method.estimate.guesses import Setting, closest_levels, u_probabilities
from arealink.method.estimate.labelled import Labelled
from arealink.method.estimate.pool import PoolFit, fit_pool
from arealink.method.estimate.ranks import Capacity
from arealink.method.estimate.shares import carry_over
from arealink.method.estimate.table import MATCH, Columns
from arealink.method.estimate.unproposed import required_by_every_pass, unproposed_share
from arealink.method.grouping import runs
from arealink.method.linkage_model import LinkageModel, area_tables, pair_log_odds
from arealink.method.mixture import Mixture
from arealink.method.odds import probability_of
from arealink.method.pair_tables import about, of_pairing, with_sources
from arealink.pipeline.estimate.neighbours import find_neighbours
from arealink.pipeline.estimate.parameters import parameter_table
from arealink.pipeline.job import Job
from arealink.progress import track
from arealink.runs.saved_model import save_models
from arealink.schemas import AREA_TABLES, COUNTS
from arealink.schemas.stages import Counted, Estimated, Labels, PairingFit, Standardised
from arealink.spec.source import Pairing

COMPARED_AREAS = 130
"""Enough to learn how much areas differ. Of more, only every second or third and so on is looked at for that."""
POOLS_AT_ONCE = 4
_FITS: Total[dict[int, list[AreaFits]]] = Total("fits", by_key(listed))
"""By pairing."""


@dataclass(frozen=True)
class _Pooled:
    """A pairing once its pool is fitted."""

    setting: Setting
    counts: Counts
    capacity: Capacity
    data: AreaData
    correlation: Floats
    labelled: Labelled
    saved: LinkageModel | None
    relearn: bool
    """Whether the `saved` model was fitted to other files, so that its shares are not those of these."""
    fit: PoolFit

    def effects(self, fits: AreaFits) -> Floats:
        one_each = any(self.setting.pairing.exclusive)
        return variation.design_effects(fits.totals, self.data.records.astype(float), self.correlation, one_each)


def estimate(
    job: Job, known: Standardised, counted: Counted, labels: Labels, saved: list[LinkageModel] | None, folder: Folder
) -> Estimated:
    """Fit each pairing's model or, given `saved` ones, only how common their classes are in these files."""
    spec, columns = job.spec, Columns(job.layout)
    settings = [_setting(job, known, counted, pairing) for pairing in spec.pairings]
    capacities, crossings = zip(*find_neighbours(job, known, counted, settings), strict=True)
    with track("fit the pool"), ThreadPoolExecutor(min(machine_cores(), POOLS_AT_ONCE)) as threads:
        fit = partial(_fit_pool, known, counted, labels)
        pooled = list(threads.map(fit, settings, capacities, saved or [None] * len(settings)))
    if saved is None and len(pooled) > 1:
        pools = shrunk(settings, [each.fit.pool for each in pooled], [each.correlation for each in pooled])
        pooled = [replace(each, fit=replace(each.fit, pool=pool)) for each, pool in zip(pooled, pools, strict=True)]

    refit = saved is None and spec.model.areas != "pooled"
    each_area = partial(_fit_areas, job, known, counted, pooled)
    fits = each_area("compare areas", [None] * len(pooled), max(len(known.areas) // COMPARED_AREAS * refit, 1))
    strengths = [
        variation.measure(columns, own.seen, each.effects(own)).strength for each, own in zip(pooled, fits, strict=True)
    ]
    if (fixed := {"separate": ALONE, "pooled": 1e18}.get(spec.model.areas)) is not None:
        strengths = [np.full_like(strength, fixed) for strength in strengths]
    if refit:
        fits = each_area("fit areas", strengths, 1)

    models = [_model(job, known.areas, *each) for each in zip(pooled, fits, strict=True)]
    save_models(models, folder)
    described = (_describe(known.areas, *each) for each in zip(pooled, models, fits, strengths, crossings, strict=True))
    results, parameters = zip(*described, strict=True)
    by_matches = np.argsort([-each.matches.sum() for each in results], kind="stable")
    tables = (with_sources(parameters[k], spec, spec.pairings[k]) for k in by_matches)
    write_sheet(folder, "parameters.csv", pa.concat_tables(tables))

    partition = counted.partitions.of_area(np.arange(len(known.areas)))
    by_partition = (
        (int(partition[first]), area_tables(models, known.areas, first + np.arange(size)))
        for first, size in zip(*runs(partition), strict=True)
    )
    of_labels = area_tables(models, known.areas, np.unique(labels.areas[labels.areas >= 0]))
    pairs = labels.pairing, labels.areas, labels.passes, labels.pattern
    return Estimated(
        folder=folder,
        area_tables=job.engine.put(AREA_TABLES, by_partition, folder),
        label_log_odds=pair_log_odds(columns, [model.pool for model in models], of_labels, *pairs),
        pairings=list(results),
        warnings=[
            about(spec, each.setting.pairing, warning)
            for each in pooled
            for warning in (diagnose(each.setting, each.fit, each.counts) if saved is None else ())
        ],
    )


def _both_have(known: Standardised, pairing: Pairing, counts: Ints) -> Floats:
    """The share of a pairing's pairs in which both records have something that `counts` [sources, n] counts."""
    return np.asarray((counts[list(pairing.sources)] / known.of(pairing).sum(axis=1, keepdims=True)).prod(axis=0))


def _setting(job: Job, known: Standardised, counted: Counted, pairing: Pairing) -> Setting:
    columns, counts = Columns(job.layout), counted.pairings[pairing.number]
    u = u_probabilities(columns, columns.levels(counts.random_pairs.pattern), counts.random_pairs.count)
    (left, right), present = known.of(pairing).sum(axis=1).tolist(), _both_have(known, pairing, known.present)
    closest = closest_levels(columns, columns.levels(counts.pool.pattern))
    return Setting(job.spec, pairing, columns, (left, right), u, present, closest)


def _fit_pool(
    known: Standardised,
    counted: Counted,
    labels: Labels,
    setting: Setting,
    capacity: Capacity,
    saved: LinkageModel | None,
) -> _Pooled:
    pairing, own = setting.pairing, counted.pairings[setting.pairing.number]
    counts, labelled, key_present = own.pool, labels.proposed(pairing), _both_have(known, pairing, known.keyed[:, :-1])
    # Files that give the very same random pairs are those that the model was fitted to, and its shares are theirs.
    relearn = saved is not None and not np.array_equal(saved.pool.u, np.concatenate(setting.u))
    if saved is not None and len(saved.passes) < len(key_present):
        saved, relearn = with_added_passes(setting, saved, counts, key_present), True
    if saved is None:
        fit = fit_pool(setting, counts, counted.housemates, key_present, labelled, capacity)
    else:
        fit = PoolFit(
            carry_over(setting, saved.pool, counts, key_present, capacity) if relearn else saved.pool, 0, True
        )
    crowded = np.flatnonzero(capacity.weight < 1)
    data = AreaData(known.of(pairing)[:, :-1], own.pairs[:-1], counts.hashes[crowded], capacity.weight[crowded])
    return _Pooled(setting, counts, capacity, data, design.correlation(own.record_sums), labelled, saved, relearn, fit)


def _fit_areas(
    job: Job,
    known: Standardised,
    counted: Counted,
    pooled: Sequence[_Pooled],
    label: str,
    strengths: Sequence[Floats | None],
    every: int,
) -> list[AreaFits]:
    """Each pairing's fits of its areas, or of only every second or third area and so on."""
    fitters = [
        partial(
            fit_areas, each.setting, each.fit.pool, each.data, labelled=each.labelled, strength=strength,
            saved=each.saved.for_areas(known.areas) if each.saved else None, relearn=each.relearn,
        )
        for each, strength in zip(pooled, strengths, strict=True)
    ]  # fmt: skip
    tasks, work = (
        counted.counts.tasks * bool(counted.pairs[:-1].any()),
        partial(_fit, job.spec.pairings, fitters, every),
    )
    found = job.engine.run([Step(label, tasks, work, [counted.counts], [_FITS])]).get(_FITS, {})
    return [every_area(each.fit.pool, len(known.areas), found.get(k, [])) for k, each in enumerate(pooled)]


def _fit(
    pairings: Sequence[Pairing],
    fitters: Sequence[Callable[[Ints, Counts], Iterator[AreaFits]]],
    every: int,
    _: int,
    inputs: Inputs,
) -> Iterator[Output]:
    for pairing in pairings if COUNTS in inputs else ():
        area, counts = by_area(of_pairing(inputs[COUNTS], pairing))
        rows = np.flatnonzero((area >= 0) & (area % every == 0))
        yield _FITS.of({pairing.number: list(fitters[pairing.number](area[rows], counts.take(rows)))})


def _model(job: Job, areas: list[str], pooled: _Pooled, fits: AreaFits) -> LinkageModel:
    fitted, pool, columns = np.flatnonzero(pooled.data.pairs.any(axis=1)), pooled.fit.pool, pooled.setting.columns
    names, within = [areas[area] for area in fitted], pool.within
    own = Mixture(within.sizes, within.interactions, fits.shares[fitted], fits.tables[fitted]) if names else None
    if pooled.saved is not None:
        return pooled.saved.updated(pool, names, own) if pooled.relearn else pooled.saved
    sources = job.spec.names_of(pooled.setting.pairing)
    return LinkageModel(sources, columns.names, columns.level_names, job.layout.pass_names, pool, names, own)


def _describe(
    areas: list[str], pooled: _Pooled, model: LinkageModel, fits: AreaFits, strength: Floats, crossing: Floats
) -> tuple[PairingFit, pa.Table]:
    """What later stages need of a pairing's fit, and its rows of parameters.csv."""
    setting, counts, capacity, fit = pooled.setting, pooled.counts, pooled.capacity, pooled.fit
    columns, own, effects = setting.columns, model.for_areas(areas), pooled.effects(fits)
    varied, levels = variation.measure(columns, fits.seen, effects), columns.levels(counts.pattern)
    marginals = fits.marginals if pooled.saved is None else own.marginals()[:-1]
    errors = variation.standard_errors(columns, marginals, fits.seen, effects, varied.between, strength)
    effective = variation.effective_pairs(setting, fit.pool, pooled.correlation)
    probability = probability_of(match_log_odds(pooled_logs(columns, fit.pool, counts.passes, levels)))
    return PairingFit(
        shares=own.shares,
        matches=np.append(fits.totals[:, MATCH], max(fit.pool.matches - fits.totals[:, MATCH].sum(), 0)),
        iterations=np.append(fits.iterations, fit.iterations),
        converged=np.append(fits.converged, fit.converged),
        flags=area_flags(setting, pooled.data, fits),
        strength=strength,
        differ=variation.p_values(varied.statistic, varied.degrees),
        crossing=crossing,
        unproposed_share=unproposed_share(setting, levels, counts.count * capacity.weight * probability),
        check=check_fit(Closeness(setting), levels, counts.count, probability, capacity),
        required=required_by_every_pass(setting.columns, setting.passes),
    ), parameter_table(columns, fit.pool, areas, marginals, errors, effective)
