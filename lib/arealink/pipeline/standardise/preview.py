"""What a configuration's passes would compare, counted exactly and without comparing any pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from arealink.engines import Inputs, Output, Step, Total, added
from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.blocking import pass_keys
from arealink.method.compare.layout import Layout
from arealink.method.grouping import add_up, number
from arealink.method.hashing import combine, share_out
from arealink.method.tables import table_of, to_numpy
from arealink.pipeline.job import Job
from arealink.pipeline.standardise.limits import check_limits, largest_blocks
from arealink.schemas import ENCODED, KEYED_ROWS, REACHED_ROWS
from arealink.schemas.stages import Read, Standardised
from arealink.spec.source import Pairing, Side

# Rough seconds of one core, over all stages, and of starting each engine's jobs.
_PAIR, _RECORD_IN_PASS, _RECORD = 5e-8, 1.3e-6, 1e-5
_START = {"local": 3, "spark": 25}
_REACHED: Total[Ints] = Total("reached", added)
"""By source."""


@dataclass(frozen=True)
class Pass:
    name: str
    pairs: int
    """A pair that several passes propose counts in each, though it is compared once."""
    blocks: int
    largest: list[tuple[str, int, int]]
    """Each block's description, left records and right records."""


@dataclass(frozen=True)
class Preview:
    """Printed, it is what `arealink blocks` shows."""

    passes: list[Pass]
    records: dict[Side, int]
    keyless: dict[Side, int]
    """Records that lack a part of every pass's key."""
    unreached: dict[Side, int]
    """Records that are in no pair, the keyless among them."""
    seconds: float
    cores: int
    refusal: str | None
    """Why `link` would refuse the job, if it would."""

    def __repr__(self) -> str:
        lines = []
        for each in self.passes:
            lines.append(f"{each.name}: {each.pairs:,} pairs in {each.blocks:,} blocks")
            for name, left, right in each.largest:
                lines.append(f"    {name}: {left:,}{f' by {right:,}' if len(self.records) > 1 else ''} records")
        lines += ["", f"In all, at most {sum(each.pairs for each in self.passes):,} pairs"]
        lines += [
            f"No pass reaches {self.unreached[side]:,} of the {records:,} {side} records; "
            f"{self.keyless[side]:,} of them have no complete key"
            for side, records in self.records.items()
        ]
        units = ((7200, 3600, "hours"), (120, 60, "minutes"), (0, 1, "seconds"))
        time = next(f"{self.seconds / size:,.0f} {unit}" for least, size, unit in units if self.seconds >= least)
        lines.append(f"Expected time: roughly {time} on {self.cores} core{'s' * (self.cores > 1)}")
        lines.append(f"The job would be refused: {self.refusal}" if self.refusal else "The job is within the limits")
        return "\n".join(lines)


def preview(job: Job, read: Read, known: Standardised) -> Preview:
    try:
        check_limits(job, read, known)
        refusal = None
    except InputError as error:
        refusal = str(error)
    by_pass = zip(job.layout.pass_names, known.blocks, largest_blocks(job, read, known), strict=True)
    passes = [Pass(name, int(sizes.pairs), sizes.blocks, largest) for name, sizes, largest in by_pass]
    parts, cores = known.encoded.tasks, job.engine.cores
    tasks = max(cores, parts)
    reached = job.engine.run([
        Step("send keys", parts, partial(_send_keys, job.layout, tasks), [known.encoded], [KEYED_ROWS]),
        Step("find partners", tasks, partial(_find_partners, job.spec.pairings), [KEYED_ROWS], [REACHED_ROWS]),
        Step("count records", parts, partial(_count_reached, len(job.spec.sides)), [REACHED_ROWS], [_REACHED]),
    ]).get(_REACHED, 0)  # fmt: skip
    records = known.records.sum(axis=1)
    work = _PAIR * sum(each.pairs for each in passes) + _RECORD_IN_PASS * known.keyed[:, :-1].sum()
    seconds = _START[job.engine.name] + float(work + _RECORD * records.sum()) / cores
    counts = (records, known.keyed[:, -1], records - reached)
    total, keyless, unreached = (dict(zip(job.spec.sides, count.tolist(), strict=True)) for count in counts)
    return Preview(passes, total, keyless, unreached, seconds, cores, refusal)


def _send_keys(layout: Layout, tasks: int, part: int, inputs: Inputs) -> Iterator[Output]:
    keys = pass_keys(layout, to_numpy(inputs[ENCODED]["codes"]))
    rows, passes = np.nonzero(keys)
    key, source = keys[rows, passes], to_numpy(inputs[ENCODED]["source"])[rows]
    where = {"part": np.full(len(rows), part, np.int32), "row": rows.astype(np.int32)}
    return KEYED_ROWS.scatter(
        table_of(passes=passes.astype(np.int8), key=key, source=source, **where), share_out(key, tasks)
    )


def _find_partners(pairings: Sequence[Pairing], _: int, inputs: Inputs) -> Iterator[Output]:
    if KEYED_ROWS in inputs:
        table, source = inputs[KEYED_ROWS], to_numpy(inputs[KEYED_ROWS]["source"])
        examples, block = number(combine(to_numpy(table["key"]), to_numpy(table["passes"]) + 1))
        reached = np.zeros(len(table), bool)
        for own, other in {ends for each in pairings for ends in (each.sources, each.sources[::-1])}:
            reached |= (source == own) & (add_up(block, source == other, len(examples)) > (own == other))[block]
        rows = np.flatnonzero(reached)
        yield from REACHED_ROWS.scatter(table.select(REACHED_ROWS.columns), to_numpy(table["part"])[rows], rows)


def _count_reached(sources: int, _: int, inputs: Inputs) -> Iterator[Output]:
    if REACHED_ROWS in inputs:
        source, row = map(to_numpy, inputs[REACHED_ROWS].columns)
        yield _REACHED.of((np.arange(sources) == source[0]) * np.count_nonzero(np.bincount(row)))
