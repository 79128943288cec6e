"""The small results: summary.json, areas.csv, groups.csv, and aggregates.json for the report."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arealink.files.sheets import write_sheet
from arealink.files.storage import Folder
from arealink.method.arrays import Floats
from arealink.method.compare.layout import EXACT
from arealink.method.decide.error_rates import ErrorRates, by_name
from arealink.method.decide.overview import AREA_BINS, SURENESS
from arealink.method.decide.priors import WEIGHT_BINS
from arealink.method.decide.rule import STATUSES
from arealink.method.decide.totals import PAIR_SUMS, RECORD_SUMS, Sums
from arealink.method.estimate.table import CLASS_NAMES, HOUSEHOLD, MATCH, OTHER, Columns
from arealink.method.linkage_model import LinkageModel
from arealink.method.odds import log_odds_of
from arealink.method.pair_tables import about
from arealink.method.tables import table_of, take, texts, to_arrow
from arealink.pipeline.decide.person_ids import KINDS
from arealink.pipeline.decide.rows import BY_HOUSEHOLD, BY_LABEL, CONFLICT, DUPLICATE
from arealink.pipeline.job import Job
from arealink.runs.saved_model import load_models
from arealink.schemas import EVERY_PASS, NO_AREA
from arealink.schemas.stages import Counted, Estimated, Index, Labels, Read, Scored, Standardised

NO_VALUE = "(missing)"


@dataclass(frozen=True)
class Summary:
    job: Job
    read: Read
    known: Standardised
    counted: Counted
    labels: Labels
    estimated: Estimated
    scored: Scored
    index: Index
    sums: Sums

    def write(self, draft: Folder) -> dict[str, Any]:
        """Write the tables, and return the summary."""
        write_sheet(draft, "areas.csv", self._areas())
        if self.sums.groups:
            column, value = zip(*self.sums.groups, strict=True)
            names = {"column": texts(column), "value": texts([own or NO_VALUE for own in value])}
            write_sheet(draft, "groups.csv", table_of(**names, **self._columns(np.array([*self.sums.groups.values()]))))
        draft.write_json("aggregates.json", self._aggregates())
        return self._summary()

    @cached_property
    def _leading(self) -> int:
        """The pairing with the most matches, whose model stands for them all in areas.csv and the report."""
        return int(np.argmax(self.estimated.matches))

    @cached_property
    def _rates(self) -> ErrorRates:
        fitted = self.estimated
        return ErrorRates(
            spec=self.job.spec,
            sums=self.sums.areas.sum(axis=0),
            pairings=self.sums.pairings,
            cutoff=float(np.median(self.index.cutoffs.link)),
            too_low=float(self.scored.too_low.sum()),
            unproposed_share=fitted.unproposed_share,
            required=next((each.required for each in fitted.pairings if each.required), None),
            checks=[each.check for each in fitted.pairings],
        )

    def _columns(self, sums: Floats) -> dict[str, Any]:
        sides = self.job.spec.sides
        own, estimates = by_name(sums, len(sides)), self._rates.estimates(sums)
        counts = {f"{name}_{side}": own[name][s] for name in ("records", "linked") for s, side in enumerate(sides)}
        columns: dict[str, Any] = {
            name: np.rint(values).astype(np.int64)
            for name, values in (counts | {"links": own["links"], "review": own["review"]}).items()
        }
        for name, estimate in estimates.items():
            columns |= {
                name: estimate.value.round(2),
                f"{name}_low": estimate.low.round(2),
                f"{name}_high": to_arrow(estimate.high.round(2), np.isinf(estimate.high)),
            }
        return columns

    def _areas(self) -> Any:
        fitted, cutoffs, pairs = (
            self.estimated.pairings[self._leading],
            self.index.cutoffs,
            self.counted.pairs.sum(axis=1),
        )
        shares = np.column_stack([fitted.shares[:, :OTHER], fitted.shares[:, OTHER:].sum(axis=1)])

        def weight(probability: Floats) -> Floats:
            p = np.minimum(probability, 1 - 1e-12)
            return np.asarray(((log_odds_of(p) - self.scored.prior[self._leading]) / np.log(2)).round(3))

        table = table_of(
            area=texts([*self.known.areas, NO_AREA]),
            **self._columns(self.sums.areas),
            pairs=pairs.astype(np.int64),
            **{f"share_{name}": to_arrow(shares[:, k].astype(np.float32)) for k, name in enumerate(CLASS_NAMES)},
            link_probability=cutoffs.link,
            review_probability=cutoffs.review,
            link_weight=weight(cutoffs.link),
            review_weight=weight(cutoffs.review),
            iterations=fitted.iterations,
            converged=fitted.converged,
            flags=texts([*fitted.flags, ""]),
        )
        return take(table, by_name(self.sums.areas, len(self.job.spec.sides))["records"].any(axis=0) | (pairs > 0))

    def _summary(self) -> dict[str, Any]:
        spec, known, layout = self.job.spec, self.known, self.job.layout
        rates = self._rates
        total, by_source, estimates = rates.total, rates.by_source, rates.estimates(rates.sums[None])
        figures = {name: {"estimate": e.value[0], "low": e.low[0], "high": e.high[0]} for name, e in estimates.items()}
        matches = max(total["claimed"] - figures["false_links"]["estimate"] + figures["missed_links"]["estimate"], 1e-9)
        figures["false_share"] = {
            key: min(value / max(total["claimed"], 1), 1) for key, value in figures["false_links"].items()
        }
        figures["missed_share"] = {
            key: value if np.isinf(value) else min(value / matches, 1) for key, value in figures["missed_links"].items()
        }
        unused, match = self.read.unused + known.unused, self.labels.match
        sides, checks = list(enumerate(spec.sides)), [each.check for each in self.estimated.pairings]
        failures = [
            about(spec, pairing, failure)
            for pairing, check in zip(spec.pairings, checks, strict=True)
            for failure in check.failures
        ]
        return {
            "deduplication": len(sides) == 1,
            "records": {side: int(by_source["records"][s]) for s, side in sides},
            "areas": len(known.areas),
            "pairs_compared": int(self.counted.pairs.sum()),
            "pairs_across_areas": int(self.counted.pairs[-1].sum()) if known.areas else 0,
            "links": int(total["links"]),
            "review": int(total["review"]),
            "status": {side: {status: int(by_source[status][s]) for status in STATUSES} for s, side in sides},
            "people": int(by_source["people"].sum()),
            "revision": self.index.revision,
            "changes": {kind: self.index.changes.get(kind, 0) for kind in KINDS},
            "updated": list(self.index.updated),
            "duplicates": {side: int(by_source["duplicates"][s]) for s, side in sides if spec.once[s]},
            "pairings": self._pairings(),
            "rules": [
                {"rule": rule.name, "pairs": int(pairs), "conflicts": int(conflicts)}
                for rule, (pairs, conflicts) in zip(spec.all_rules, self.sums.rules, strict=False)
                if pairs or rule.field
            ],
            "conflicts": int(self.sums.rules[:, 1].sum()),
            "errors": {
                name: {key: None if np.isinf(value) else float(f"{value:.6g}") for key, value in each.items()}
                for name, each in figures.items()
            },
            "check": {
                **{
                    name: round(sum(getattr(each, name) for each in checks))
                    for name in ("matches", "sure", "refused", "surplus")
                },
                "passed": rates.check.passed,
                "failures": failures,
                "unbounded": rates.unbounded,
            },
            "matches_in_review": round(total["in_review"], 2),
            "unparsed": {
                side: {n: int(c) for n, c in zip(layout.names, known.unparsed[s], strict=True) if c}
                for s, side in sides
            },
            "unused": [asdict(each) for each in unused],
            "labels": {"match": int(match.sum()), "nonmatch": int((~match).sum())},
            "warnings": [
                *failures,
                *self.index.warnings,
                *self.labels.warnings,
                *self._warnings(total),
                *(each.warning for each in unused),
                *self.estimated.warnings,
                *self.index.cutoffs.unmet,
            ],
        }

    def _pairings(self) -> list[dict[str, Any]]:
        """For each pairing: its counts, and how often its matches agree exactly on each field that both sources
        have."""
        spec, columns, found = self.job.spec, Columns(self.job.layout), []
        for pairing, model, sums in zip(spec.pairings, self._models, self.sums.pairings, strict=True):
            exact = model.pool.mixture.marginals()[0, MATCH, columns.starts[:-1] + EXACT]
            shared = self.known.present[list(pairing.sources)].min(axis=0)
            found.append({
                "sources": list(spec.names_of(pairing)),
                "pairs_compared": int(self.counted.pairings[pairing.number].pairs.sum()),
                **{key: int(sums[PAIR_SUMS.index(key)]) for key in ("links", "review")},
                "agreement": {name: round(float(exact[f]), 4) for f, name in enumerate(spec.fields) if shared[f]},
            })  # fmt: skip
        return found

    @cached_property
    def _models(self) -> list[LinkageModel]:
        return load_models(self.estimated.model, areas=())

    def _warnings(self, total: dict[str, float]) -> list[str]:
        spec, columns = self.job.spec, Columns(self.job.layout)
        found = [
            about(spec, pairing, warning)
            for pairing, fitted in zip(spec.pairings, self.estimated.pairings, strict=True)
            for warning in fitted.check.warnings(columns)
        ]
        for side, count in zip(spec.sides, self._rates.by_source["duplicates"].tolist(), strict=True):
            if count:
                found.append(
                    f"The source {side} should list each person once, but {count:,.0f} of its records repeat a person "
                    f'who is linked. They are flagged "{DUPLICATE}" and share that person\'s cluster.'
                )
        if conflicts := self.sums.rules[:, 1].sum():
            found.append(
                f'{conflicts:,.0f} pairs are flagged "{CONFLICT}", and go to review: the rules disagree on them.'
            )
        if self._rates.unbounded:
            found.append(f"The missed links have no upper bound: {self._rates.unbounded}.")
        if strangers := self._rates.strangers:
            which = f"{' and '.join(strangers)} and the other sources" if spec.sides[2:] else "The files"
            found.append(
                f"{which} seem to have next to nobody in common. Check that they are the right "
                f"{'ones' if spec.sides[2:] else 'two'}, and that each field's columns correspond."
            )
        if total["tied"]:
            found.append(
                f'{int(total["tied"]):,} pairs are flagged "likely duplicate": a record has '
                "several equally good partners."
            )
        if self.scored.cut:
            found.append(
                f"{self.scored.cut:,} weak pairs were set aside to split a giant group of rivals. "
                "They can go to review, but are never links."
            )
        return found

    def _aggregates(self) -> dict[str, Any]:
        layout, columns, fitted = self.job.layout, Columns(self.job.layout), self.estimated.pairings[self._leading]
        pool = self._models[self._leading].pool
        compared = [*self.counted.pairs.sum(axis=0), 0, 0]
        classes = [(CLASS_NAMES[k], EVERY_PASS) for k in (MATCH, HOUSEHOLD)] + [
            (CLASS_NAMES[OTHER], name) for name in layout.pass_names
        ]
        sources = len(self.job.spec.sides)
        return {
            "sources": list(self._models[self._leading].sources),
            "weights": {
                "from": WEIGHT_BINS.tolist(),
                **dict(zip(CLASS_NAMES, self.scored.weights.round(2).tolist(), strict=True)),
            },
            "area_weights": {
                "from": AREA_BINS.tolist(),
                "areas": dict(
                    zip([*self.known.areas, NO_AREA], np.rint(self.sums.histograms).astype(int).tolist(), strict=True)
                ),
            },
            "clusters": [
                {"size": size, "sources": [side for s, side in enumerate(self.job.spec.sides) if mask >> s & 1]}
                | {"sure_from": (0, *SURENESS)[band], "count": count}
                for (size, mask, band), count in sorted(self.sums.clusters.items())
            ],
            "passes": [
                {
                    "pass": name,
                    "pairs": int(pairs),
                    **{key: int(sums[PAIR_SUMS.index(key)]) for key in ("links", "review")},
                }
                for name, pairs, sums in zip(
                    [*layout.pass_names, BY_HOUSEHOLD, BY_LABEL], compared, self.sums.passes, strict=True
                )
            ],
            "chance": {
                name: dict(zip(levels, pool.u[columns.span(c)].tolist(), strict=True))
                for c, (name, levels) in enumerate(zip(columns.names, columns.level_names, strict=True))
            },
            "classes": [
                {
                    "class": klass,
                    "pass": own,
                    "pairs": float(pool.mixture.shares[0, k] * pool.pairs),
                    "interactions": [[columns.names[c] for c in group] for group in pool.mixture.interactions[k]],
                    "dependence": {
                        columns.names[each.column]: [columns.names[c] for c in each.parents]
                        for each in pool.classes.dependence[min(k, OTHER)]
                    },
                    "shrinkage_pairs": dict(zip(columns.names, fitted.strength[k].tolist(), strict=True)),
                    "areas_differ_p": dict(zip(columns.names, fitted.differ[k].tolist(), strict=True)),
                }
                for k, (klass, own) in enumerate(classes)
                if k != HOUSEHOLD or pool.classes.households
            ],
            "missing": {
                "fields": list(layout.names),
                "overall": _missing(self.sums.areas.sum(axis=0), sources),
                "areas": dict(
                    zip(
                        [*self.known.areas, NO_AREA], (_missing(sums, sources) for sums in self.sums.areas), strict=True
                    )
                ),
                "groups": [
                    {"column": column, "value": value or NO_VALUE, "missing": _missing(sums, sources)}
                    for (column, value), sums in self.sums.groups.items()
                ],
            },
        }


def _missing(sums: Floats, sources: int) -> list[float]:
    """The share of some records that lack each field."""
    lacking = sums[len(PAIR_SUMS) + sources * len(RECORD_SUMS) :]
    return (lacking / max(by_name(sums, sources)["records"].sum(), 1)).round(4).tolist()  # type: ignore[no-any-return]
