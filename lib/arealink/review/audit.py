"""The audit of a run: a seeded sample of its links and near misses, and the error rates that the answers show."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from arealink.errors import InputError
from arealink.files.storage import json_bytes, read_bytes
from arealink.labels.answers import Label, Marks, latest, read_entries, unchanged
from arealink.method import strata
from arealink.method.arrays import Floats, Ints
from arealink.method.grouping import add_up, runs, spread
from arealink.method.hashing import combine, hash_text
from arealink.method.strata import LINK_EDGES, LINK_STRATA, OTHER_EDGES, STRATA, Findings
from arealink.method.tables import among, take, texts, to_numpy, with_columns
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import Pair
from arealink.runs.ownership import check_ours, replace_ours

FORMAT = 1
SAMPLES, RESULT = "audits", "audit.json"
SIZE, CONFIDENCE = 500, 0.95
UNSEEN = "Matches outside pairs/ are not sampled: those that no pass proposed, and those scored under 0.01."


@dataclass(frozen=True)
class Drawn:
    pair: Pair
    stratum: int
    marks: tuple[Marks, Marks]


@dataclass(frozen=True)
class Sample:
    """It keeps all that its result needs, so it stays an audit of its run after the files are linked again."""

    number: int
    seed: int
    size: int
    run: str
    pairs: list[int]
    expected_errors: list[float]
    """By stratum."""
    drawn: list[Drawn]
    """In the order of asking, which mixes the strata."""
    format: int = FORMAT

    @property
    def purpose(self) -> str:
        return f"audit {self.number}"


def draw(run: Finished, size: int, seed: int) -> tuple[pa.Table, Ints, Floats]:
    """The sample's ids and `stratum`, and each stratum's pairs and expected errors.

    A stratum's sample is its pairs of least seeded hash, so it does not depend on how the run was cut up.
    """
    pairs, errors = np.zeros(STRATA, np.int64), np.zeros(STRATA)
    held: list[pa.Table] = []
    for part in run.named_pairs(["probability", "decision"]):
        probability, linked = to_numpy(part["probability"]), among(part["decision"], texts(["link"]))
        stratum = strata.stratum_of(probability, linked)
        pairs += np.bincount(stratum, minlength=STRATA)
        errors += add_up(stratum, np.where(linked, 1 - probability, probability), STRATA)
        lot = combine(hash_text(part["id_left"]), hash_text(part["id_right"]), salt=seed)
        part = with_columns(part.select(["id_left", "id_right"]), stratum=stratum, lot=lot)
        held = [_least(pa.concat_tables([*held, part]), np.full(STRATA, size))]
    sample = _least(held[0], strata.allocate(pairs, errors, size))
    return take(sample, np.argsort(combine(to_numpy(sample["lot"])))), pairs, errors


def open_sample(records: Records, size: int | None = None, seed: int | None = None, new: bool = False) -> Sample:
    """The run folder's latest sample. One is drawn if there is none, or if `new`, for `keep_sample` to keep."""
    run, folder = records.run, records.run.folder / SAMPLES
    if size is not None and size < 2 * STRATA:
        raise InputError(f"--size is {size}. Give at least {2 * STRATA}, so that every stratum is seen")
    if seed is not None and not 0 <= seed < 1 << 63:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to {(1 << 63) - 1}")
    numbers = sample_numbers(run)
    if numbers and not new:
        sample = _load(f"{folder.uri}/{max(numbers)}.json")
        if size not in (None, sample.size) or seed not in (None, sample.seed):
            cause = f"this run has a sample already, of size {sample.size} and seed {sample.seed}"
            raise InputError(f"{cause}. Leave out --size and --seed to go on with it, or add --new")
        return sample
    number = max(numbers, default=0) + 1
    # A later sample takes another seed: the same pairs again would be just those that the answers have mended.
    size, seed = size or SIZE, number - 1 if seed is None else seed
    table, pairs, errors = draw(run, size, seed)
    ids = list(zip(table["id_left"].to_pylist(), table["id_right"].to_pylist(), strict=True))
    marks = [(left or {}, right or {}) for left, right in records.marks(ids)]
    drawn = list(map(Drawn, ids, table["stratum"].to_pylist(), marks))
    return Sample(number, seed, size, _identity(run), pairs.tolist(), errors.tolist(), drawn)


def sample_numbers(run: Finished) -> list[int]:
    names = (run.folder / SAMPLES).names()
    return [int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdecimal()]


def keep_sample(run: Finished, sample: Sample) -> None:
    """Make it the run's latest. This comes after all that could fail, so that a failed command changes nothing."""
    if sample.number not in sample_numbers(run):
        (run.folder / SAMPLES).create().write_bytes(f"{sample.number}.json", json.dumps(asdict(sample)).encode())


def askable(records: Records, sample: Sample) -> list[Pair]:
    """The sample's pairs, less any whose records have since become other people's."""
    now = records.marks([drawn.pair for drawn in sample.drawn])
    return [
        drawn.pair
        for drawn, (left, right) in zip(sample.drawn, now, strict=True)
        if left is not None and right is not None and unchanged(records.run.layout, drawn.marks, (left, right))
    ]


def result(run: Finished, sample: Sample) -> dict[str, Any]:
    """What the answers so far show. It holds aggregates only."""
    answers = latest(read_entries(run.folder), sample.purpose)
    labels = [answers[drawn.pair].label if drawn.pair in answers else None for drawn in sample.drawn]
    stratum = np.array([drawn.stratum for drawn in sample.drawn], int)
    found = findings(np.array(sample.pairs), stratum, labels)
    ranges = [each for edges in (LINK_EDGES, OTHER_EDGES) for each in pairwise((0, *edges, 1))]
    return {
        "sample": sample.number,
        "seed": sample.seed,
        "run": sample.run,
        "of_current_results": sample.run == _identity(run),
        "confidence": CONFIDENCE,
        "drawn": len(labels),
        "answered": sum(label is not None for label in labels),
        "unsure": labels.count("unsure"),
        "links": sum(sample.pairs[:LINK_STRATA]),
        **error_rates(found),
        "unseen": UNSEEN,
        "strata": [
            {
                "links": s < LINK_STRATA,
                "probability": ranges[s],
                **{name: int(counts[s]) for name, counts in vars(found).items()},
                "expected_errors": round(sample.expected_errors[s], 2),
            }
            for s in range(STRATA)
        ],
    }


def save_result(run: Finished, name: str, value: dict[str, Any]) -> None:
    """Put one section into audit.json, and leave the other."""
    saved = run.folder.read_json(RESULT) if check_ours(run.folder, [RESULT]) else {}
    replace_ours(run.folder, RESULT, {RESULT: json_bytes({**saved, "format": FORMAT, name: value})})


def findings(pairs: Ints, stratum: Ints, labels: list[Label | None]) -> Findings:
    match, nonmatch = (np.array([label == each for label in labels], bool) for each in ("match", "nonmatch"))
    counted = (np.ones(len(stratum), bool), np.where(stratum < LINK_STRATA, nonmatch, match), ~match & ~nonmatch)
    return Findings(pairs, *(np.bincount(stratum[rows], minlength=STRATA) for rows in counted))


def error_rates(found: Findings) -> dict[str, dict[str, float | None]]:
    """False links among the links, and missed ones among the matches in pairs/. A pair in review is not a link."""
    links, others = (
        Findings(*(counts[rows] for counts in vars(found).values()))
        for rows in (slice(LINK_STRATA), slice(LINK_STRATA, None))
    )
    total, names = int(links.pairs.sum()), ("estimate", "low", "high")
    false, missed = ((strata.estimate(each), *strata.bounds(each, CONFIDENCE)) for each in (links, others))
    # The share of matches missed rests on both counts, so each takes half of its risk.
    wide = [(strata.estimate(each), *strata.bounds(each, (1 + CONFIDENCE) / 2)) for each in (links, others)]
    rates = {
        "false_links": false,
        "false_share": [None if count is None else count / max(total, 1) for count in false],
        "missed_links": missed,
        "missed_share": [
            None if f is None or m is None else m and m / (total - f + m) for f, m in zip(*wide, strict=True)
        ],
    }
    return {name: dict(zip(names, values, strict=True)) for name, values in rates.items()}


def _least(table: pa.Table, counts: Ints) -> pa.Table:
    stratum = to_numpy(table["stratum"])
    order = np.lexsort((to_numpy(table["lot"]), stratum))
    return take(table, order[spread(runs(stratum[order])[1])[1] < counts[stratum[order]]])


def _load(path: str) -> Sample:
    try:
        saved = json.loads(read_bytes(path))
        if saved["format"] != FORMAT:
            raise InputError(f"{path} has audit format {saved['format']}, and this arealink reads {FORMAT}. Upgrade it")
        return TypeAdapter(Sample).validate_python(saved)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a copy, or draw another sample with --new") from None


def _identity(run: Finished) -> str:
    """The same for two runs with the same results."""
    return sha256(json.dumps([run.summary["stages"], run.spec.decision.model_dump()]).encode()).hexdigest()[:16]
