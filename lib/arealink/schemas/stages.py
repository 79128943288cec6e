"""What each stage leaves for the later ones: its committed datasets, and what the driver has learned.

The last entry of an array by area, which area -1 reaches, is for records with no area, or pairs not within one.
A list of `Pairing...` results has an entry for each pairing, by its number.
"""

from dataclasses import dataclass, field

import numpy as np

from arealink.engines import Kept, Stored
from arealink.engines.datasets import Part
from arealink.files.storage import Folder
from arealink.files.unused import Unused
from arealink.method.arrays import Array, Flags, Floats, Hashes, Ints
from arealink.method.decide.collective import CollectiveModel
from arealink.method.decide.cutoffs import PairCutoffs
from arealink.method.decide.people import People
from arealink.method.estimate.check import Check
from arealink.method.estimate.counts import Counts
from arealink.method.estimate.labelled import Labelled
from arealink.method.frequency import Common
from arealink.method.grouping import find
from arealink.method.partitions import Partitions
from arealink.method.standardise import Reading
from arealink.method.tasks import BlockSizes, ComparisonTasks
from arealink.schemas import COMPONENT_RECORDS, MEMBERS, RESOLVED, VALUES
from arealink.spec.source import Pairing, Side


@dataclass(frozen=True)
class Chunk:
    """Where a part of `VALUES` came from."""

    source: int
    file: int | None
    """Its file's number among the source's, if that has several."""
    name: str
    """Of the file or the table."""
    offset: int = 0
    """What to add to its records' numbers. A DataFrame's are known only once all its partitions are counted."""
    batch: bool = False
    """Whether an update brought it. It then has all its file's columns."""


@dataclass(frozen=True)
class Updated:
    """What updates have done to one source."""

    touched: Hashes
    """Of the ids that they added, corrected or removed."""
    digests: dict[str, int]
    """Of each column of its input before them."""


@dataclass(frozen=True)
class Read:
    values: Stored
    chunks: list[Chunk]
    """For each part, in the order of the inputs."""
    names: list[str]
    """What messages call each source."""
    unused: list[Unused]
    contents: str
    """A digest of the inputs that are tables, which is the same however they are partitioned."""
    updated: dict[Side, Updated] = field(default_factory=dict)
    """The sources whose updates these values include."""


@dataclass(frozen=True)
class Standardised:
    encoded: Stored
    areas: list[str]
    """Sorted. An area's number is its place here."""
    area_codes: Hashes
    records: Ints
    """[sources, areas + 1]"""
    present: Ints
    unparsed: Ints
    """[sources, fields]"""
    keyed: Ints
    """[sources, passes + 1]: records that have each pass's key, and then those that have none."""
    common: list[Common]
    """For each banded field."""
    vocabularies: list[Common]
    """For each field that is compared word by word."""
    crowded: Hashes
    """The neighbourhoods that are too large to keep together."""
    blocks: list[BlockSizes]
    """For each pass. A pair that several passes propose counts in each."""
    unused: list[Unused]
    readings: list[dict[str, Reading]]
    """How each source writes each field."""

    def area_of(self, codes: Hashes) -> Ints:
        """The number of the area that has each code, or -1."""
        order = np.argsort(self.area_codes)
        return np.append(order, -1)[find(self.area_codes[order], codes)].astype(np.int32)

    def of(self, pairing: Pairing) -> Ints:
        """[2, areas + 1]: the records of a pairing's left and right source."""
        return self.records[list(pairing.sources)]


@dataclass(frozen=True)
class PairingCounts:
    pairs: Floats
    """[areas + 1, passes]"""
    pool: Counts
    random_pairs: Counts
    record_sums: Floats
    """[passes, 5, all levels], for standard errors."""


@dataclass(frozen=True)
class Counted:
    records: Stored
    task_records: Stored
    similarities: Stored
    counts: Stored
    partitions: Partitions
    tasks: ComparisonTasks
    pairings: list[PairingCounts]
    housemates: Counts
    """The patterns of a sample of housemates within each source, with the source in place of the pass."""

    @property
    def pairs(self) -> Floats:
        """[areas + 1, passes]"""
        return np.asarray(np.sum([each.pairs for each in self.pairings], axis=0))


@dataclass(frozen=True)
class Labels:
    """Labelled pairs as records' numbers, left below right within a source. The pass is -1 if none proposes one."""

    left: Ints
    right: Ints
    match: Flags
    areas: Ints
    """[pairs, 2]"""
    passes: Ints
    pattern: Array
    pairing: Ints
    pairs: list[tuple[str, str]]
    """As labels name them."""
    warnings: list[str]

    def proposed(self, pairing: Pairing) -> Labelled:
        rows, (left, right) = (self.passes >= 0) & (self.pairing == pairing.number), self.areas.T
        counts = Counts(self.passes, self.pattern, np.ones(len(rows))).take(rows)
        return Labelled(counts, np.where(left == right, left, -1)[rows], self.match[rows])


@dataclass(frozen=True)
class PairingFit:
    shares: Floats
    """[areas + 1, classes]"""
    matches: Floats
    iterations: Ints
    converged: Flags
    flags: list[str]
    """[areas]"""
    strength: Floats
    differ: Floats
    """[classes, columns]: the pairs' worth of shrinkage, and the p-value of "all areas are the same"."""
    crossing: Floats
    """[2, areas + 1]: how the matches that are not within one area are shared among each side's areas."""
    unproposed_share: float
    check: Check
    required: str | None
    """What every pass requires a match to agree on, if anything."""


@dataclass(frozen=True)
class Estimated:
    folder: Folder
    """It has the model's two files, and parameters.csv."""
    area_tables: Stored
    label_log_odds: Floats
    """Of each labelled pair, alone."""
    pairings: list[PairingFit]
    warnings: list[str]

    @property
    def matches(self) -> Floats:
        """[pairings]"""
        return np.array([each.matches.sum() for each in self.pairings])

    @property
    def unproposed_share(self) -> float:
        shares = np.array([each.unproposed_share for each in self.pairings])
        return float(np.average(shares, weights=(self.matches + 1e-9) / (1 - shares)))

    @property
    def model(self) -> str:
        return f"{self.folder.uri}/model.json"


@dataclass(frozen=True)
class Scored:
    records: Stored
    edges: Stored
    collective: list[CollectiveModel]
    people: People | None
    """None where a partition is just a matching."""
    unmatched: Floats
    prior: Floats
    """For each pairing, as `area_priors` gives them."""
    least: Floats
    """For each pairing, as `least_log_odds` gives it."""
    weights: Floats
    """[3, WEIGHT_BINS]: the expected pairs of each class, by weight."""
    too_low: Floats
    """[areas + 1]: the expected matches among pairs that scored too low to be kept."""
    cut: int
    """Edges left out so that no component outgrew a task."""


@dataclass(frozen=True)
class Resolved:
    edges: Stored


@dataclass(frozen=True)
class Fitted:
    """What the last full linkage learned. After an update, the datasets that these list may be gone."""

    read: Read
    known: Standardised
    counted: Counted
    labels: Labels
    estimated: Estimated
    scored: Scored


@dataclass(frozen=True)
class Index:
    """One revision of a run's records: all that its results are written from, and that an update changes."""

    folder: Folder
    parts: dict[str, tuple[Part, ...]]
    """By dataset. They lie in this stage's folder and in earlier ones, so their paths are from work/."""
    size: int
    """How many records it has."""
    chunks: list[Chunk]
    sides: tuple[Side, ...]
    updated: dict[Side, Updated]
    areas: list[str]
    prior: Floats
    unmatched: Floats
    cutoffs: PairCutoffs
    labels: list[tuple[str, str, bool]]
    stated: list[tuple[str, str, bool]]
    """The labelled pairs that were applied, and those of them that came from a file."""
    revision: int
    changes: dict[str, int]
    """How many records each kind of change gave another person's id in this revision."""
    warnings: list[str]
    code: str
    """A digest of the code that standardised the records."""

    def stored(self, dataset: Kept) -> Stored:
        return Stored(dataset.name, self.folder.parent, self.parts.get(dataset.name, ()))

    @property
    def values(self) -> Stored:
        return self.stored(VALUES)

    @property
    def records(self) -> Stored:
        return self.stored(COMPONENT_RECORDS)

    @property
    def edges(self) -> Stored:
        return self.stored(RESOLVED)

    @property
    def members(self) -> Stored:
        return self.stored(MEMBERS)

    @property
    def needed(self) -> list[str]:
        return [part.file for parts in self.parts.values() for part in parts]

    @property
    def files(self) -> list[str]:
        """Those that are in this stage's folder, by their paths from it."""
        own = f"{self.folder.uri.rpartition('/')[2]}/"
        return [path.removeprefix(own) for path in self.needed if path.startswith(own)]


@dataclass(frozen=True)
class PatternTable:
    """patterns/, for a caller who asks for it before the run is finished."""

    folder: Folder
    patterns: Stored
    files: list[str]
