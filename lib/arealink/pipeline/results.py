"""The small results: summary.json, areas.csv, groups.csv, and aggregates.json for the report."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from arealink.files.sheets import write_sheet
from arealink.files.storage import Folder
from arealink.method.arrays import Floats
from arealink.method.decide.cutoffs import Cutoffs
from arealink.method.decide.errors import Estimate, count_estimate, dual_system
from arealink.method.decide.rule import LINKED, STATUSES
from arealink.method.estimate.model import Pool
from arealink.method.estimate.table import CLASS_NAMES, HOUSEHOLD, MATCH, OTHER, Columns
from arealink.method.tables import table_of, take, texts, to_arrow
from arealink.pipeline.count import Counted
from arealink.pipeline.decide import BY_HOUSEHOLD, BY_LABEL
from arealink.pipeline.edges import WEIGHT_BINS
from arealink.pipeline.estimate import Estimated
from arealink.pipeline.job import Job
from arealink.pipeline.parameters import EVERY_PASS
from arealink.pipeline.read import Read
from arealink.pipeline.score import Scored
from arealink.pipeline.tallies import PAIR_SUMS, SUMS, Tallies

NO_AREA, NO_VALUE = "(none)", "(missing)"
FEW_LINKS = 0.005


@dataclass(frozen=True)
class Results:
    job: Job
    read: Read
    counted: Counted
    estimated: Estimated
    pool: Pool
    scored: Scored
    cutoffs: Cutoffs
    tallies: Tallies

    def write(self, draft: Folder) -> dict[str, Any]:
        """Write the tables, and return the summary."""
        write_sheet(draft, "areas.csv", self._areas())
        if self.tallies.groups:
            column, value = zip(*self.tallies.groups, strict=True)
            names = {"column": texts(column), "value": texts([own or NO_VALUE for own in value])}
            write_sheet(
                draft, "groups.csv", table_of(**names, **self._columns(np.array([*self.tallies.groups.values()])))
            )
        draft.write_json("aggregates.json", self._aggregates())
        return self._summary()

    def _unseen(self) -> tuple[float, float]:
        """The matches still unfound that scored too low to keep, and that no pass proposed."""
        total = dict(zip(SUMS, self.tallies.areas.sum(axis=0), strict=False))
        too_low = max(self.scored.too_low.sum() - total["lifted"], 0)
        proposed = total["links"] - total["false"] + total["missed"] - total["recovered"] + too_low
        share = self.estimated.fitted.unproposed_share
        return too_low, max(proposed * share / (1 - share) - total["recovered"], 0)

    def _errors(self, sums: Floats) -> tuple[dict[str, Floats], dict[str, Estimate]]:
        """For rows of SUMS. Matches that were never seen are shared out as the left records with no link are."""
        own = dict(zip(SUMS, sums.T, strict=False))
        for side in ("left", "right"):
            own[side] = np.sum([own[f"{side} {status}"] for status in STATUSES], axis=0)
        unlinked = self.read.sizes[0] - self.tallies.areas[:, SUMS.index("left linked")].sum()
        share = (own["left"] - own["left linked"]) / unlinked if unlinked else own["left"] / self.read.sizes[0]
        too_low, unproposed = self._unseen()
        false = count_estimate(own["false"], own["false_variance"])
        missed = count_estimate(own["missed"], own["missed_variance"], (too_low + unproposed) * share)
        estimates = {
            "false_links": false,
            "missed_links": missed,
            "never_proposed": count_estimate(0 * share, 0 * share, unproposed * share),
        }
        if self.job.spec.exclusive == (True, True):
            estimates["population"] = dual_system(own["left"], own["right"], own["links"], false, missed)
        return own, estimates

    def _columns(self, sums: Floats) -> dict[str, Any]:
        own, estimates = self._errors(sums)
        counts = {f"records_{side}": own[side] for side in self.job.spec.sides}
        counts |= {f"linked_{side}": own[f"{side} {STATUSES[LINKED]}"] for side in self.job.spec.sides}
        columns: dict[str, Any] = {
            name: np.rint(values).astype(np.int64)
            for name, values in (counts | {"links": own["links"], "review": own["review"]}).items()
        }
        for name, estimate in estimates.items():
            columns |= {
                name: estimate.value.round(2),
                f"{name}_low": estimate.low.round(2),
                f"{name}_high": estimate.high.round(2),
            }
        return columns

    def _areas(self) -> Any:
        fitted, cutoffs, pairs = self.estimated.fitted, self.cutoffs, self.counted.pairs.sum(axis=1)
        shares = np.column_stack([fitted.shares[:, :OTHER], fitted.shares[:, OTHER:].sum(axis=1)])

        def weight(probability: Floats) -> Floats:
            p = np.minimum(probability, 1 - 1e-12)
            return np.asarray(((np.log(p / (1 - p)) - self.scored.prior) / np.log(2)).round(3))

        table = table_of(
            area=texts([*self.read.areas, NO_AREA]),
            **self._columns(self.tallies.areas),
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
        return take(table, self.read.records.any(axis=0) | (pairs > 0))

    def _summary(self) -> dict[str, Any]:
        spec, read, layout = self.job.spec, self.read, self.job.layout
        own, estimates = self._errors(self.tallies.areas.sum(axis=0, keepdims=True))
        total = {name: float(values[0]) for name, values in own.items()}
        figures = {name: {"estimate": e.value[0], "low": e.low[0], "high": e.high[0]} for name, e in estimates.items()}
        matches = max(total["links"] - figures["false_links"]["estimate"] + figures["missed_links"]["estimate"], 1e-9)
        figures["false_share"] = {
            key: min(value / max(total["links"], 1), 1) for key, value in figures["false_links"].items()
        }
        figures["missed_share"] = {key: min(value / matches, 1) for key, value in figures["missed_links"].items()}
        sides = list(enumerate(spec.sides))
        return {
            "deduplication": spec.dedupe,
            "records": {side: int(total[side]) for _, side in sides},
            "areas": len(read.areas),
            "pairs_compared": int(self.counted.pairs.sum()),
            "pairs_across_areas": int(self.counted.pairs[-1].sum()) if read.areas else 0,
            "links": int(total["links"]),
            "review": int(total["review"]),
            "status": {side: {status: int(total[f"{side} {status}"]) for status in STATUSES} for _, side in sides},
            "errors": {
                name: {key: float(f"{value:.6g}") for key, value in each.items()} for name, each in figures.items()
            },
            "matches_in_review": round(total["in_review"], 2),
            "unparsed": {
                side: {n: int(c) for n, c in zip(layout.names, read.unparsed[s], strict=True) if c} for s, side in sides
            },
            "unused": [asdict(each) for each in read.unused],
            "warnings": [*self._warnings(total), *self.estimated.warnings, *self.cutoffs.unmet],
        }

    def _warnings(self, total: dict[str, float]) -> list[str]:
        found = []
        if not self.job.spec.dedupe and total["links"] <= FEW_LINKS * min(self.read.sizes):
            found.append(
                "The files seem to have next to nobody in common. Check that they are the right two, "
                "and that each field's columns correspond."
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
        return found + [each.warning for each in self.read.unused]

    def _aggregates(self) -> dict[str, Any]:
        layout, columns, fitted, pool = (
            self.job.layout,
            Columns(self.job.layout),
            self.estimated.fitted,
            self.pool,
        )
        compared = [*self.counted.pairs.sum(axis=0), 0, 0]
        classes = [(CLASS_NAMES[k], EVERY_PASS) for k in (MATCH, HOUSEHOLD)] + [
            (CLASS_NAMES[OTHER], name) for name in layout.pass_names
        ]
        return {
            "weights": {
                "from": WEIGHT_BINS.tolist(),
                **dict(zip(CLASS_NAMES, self.scored.weights.round(2).tolist(), strict=True)),
            },
            "passes": [
                {
                    "pass": name,
                    "pairs": int(pairs),
                    **{key: int(sums[PAIR_SUMS.index(key)]) for key in ("links", "review")},
                }
                for name, pairs, sums in zip(
                    [*layout.pass_names, BY_HOUSEHOLD, BY_LABEL], compared, self.tallies.passes, strict=True
                )
            ],
            "chance": {
                name: dict(zip(levels, pool.chance[columns.span(c)].tolist(), strict=True))
                for c, (name, levels) in enumerate(zip(columns.names, columns.level_names, strict=True))
            },
            "classes": [
                {
                    "class": klass,
                    "pass": own,
                    "pairs": float(pool.mixture.shares[0, k] * pool.pairs),
                    "interactions": [[columns.names[c] for c in group] for group in pool.mixture.interactions[k]],
                    "shrinkage_pairs": dict(zip(columns.names, fitted.strength[k].tolist(), strict=True)),
                    "areas_differ_p": dict(zip(columns.names, fitted.differ[k].tolist(), strict=True)),
                }
                for k, (klass, own) in enumerate(classes)
                if k != HOUSEHOLD or pool.classes.households
            ],
            "missing": {
                "fields": list(layout.names),
                "overall": (1 - self.read.present.sum(axis=0) / self.read.records.sum()).round(4).tolist(),
                "areas": dict(zip([*self.read.areas, NO_AREA], map(_missing, self.tallies.areas), strict=True)),
                "groups": [
                    {"column": column, "value": value or NO_VALUE, "missing": _missing(sums)}
                    for (column, value), sums in self.tallies.groups.items()
                ],
            },
        }


def _missing(sums: Floats) -> list[float]:
    """The share of a tally's records that lack each field."""
    return (sums[len(SUMS) :] / max(sums[len(PAIR_SUMS) : len(SUMS)].sum(), 1)).round(4).tolist()  # type: ignore[no-any-return]
