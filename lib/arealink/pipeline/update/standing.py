"""A finished run as an update or a search sees it: its index and its model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from arealink.method.arrays import Floats, Ints
from arealink.method.compare.layout import EXACT
from arealink.method.estimate.table import MATCH, Columns
from arealink.method.linkage_model import LinkageModel, area_tables
from arealink.pipeline.score.edges import Scoring
from arealink.pipeline.update.neighbourhood import Linker, as_batch
from arealink.runs.finished import Finished
from arealink.runs.saved_model import load_models
from arealink.schemas.stages import Fitted, Index


@dataclass(frozen=True)
class Standing:
    run: Finished
    index: Index
    fitted: Fitted
    models: list[LinkageModel]

    @staticmethod
    def of(run: Finished) -> "Standing":
        fitted = run.fitted()
        return Standing(run, run.index, fitted, load_models(fitted.estimated.model))

    @cached_property
    def scoring(self) -> Scoring:
        scored = self.fitted.scored
        return Scoring(self.run.spec, self.run.layout, scored.unmatched, scored.prior, scored.least, 0.0)

    @cached_property
    def area_tables(self) -> pa.Table:
        return area_tables(self.models, self.index.areas, np.arange(len(self.index.areas)))

    @property
    def records(self) -> list[int]:
        """How many each source has."""
        return list(self.run.summary["records"].values())

    @property
    def agreement(self) -> list[Floats]:
        """For each pairing, how often its matches agree exactly on each field."""
        exact = Columns(self.run.layout).starts[: len(self.run.layout.fields)] + EXACT
        return [model.pool.mixture.marginals()[0, MATCH, exact] for model in self.models]

    def usual(self, source: int) -> float:
        """The share of a source's records that the model takes to have a match. One within it serves two."""
        matches = self.fitted.estimated.matches
        own = [matches[each.number] * each.sources.count(source) for each in self.run.spec.pairings]
        return min(float(max(own) / self.fitted.known.records[source].sum()), 1.0)

    def linker(self, encoded: pa.Table, origin: Ints, source: int) -> Linker:
        """For new records of one source, which are numbered after the last part's."""
        scored, partition = self.fitted.scored, self.index.records.tasks
        batch = as_batch(self.scoring, self.fitted.known, encoded, partition, origin)
        pools = [model.pool for model in self.models]
        unexplained = [each.check.unexplained for each in self.fitted.estimated.pairings]
        return Linker(
            self.scoring,
            pools,
            self.area_tables,
            scored.collective,
            scored.people,
            unexplained,
            batch,
            source,
            partition,
        )
