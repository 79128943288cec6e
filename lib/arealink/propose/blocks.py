"""What a configuration's passes would compare, counted exactly and without comparing any pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from arealink.engines import Inbox, Send, Step, scatter
from arealink.errors import InputError
from arealink.method.blocking import pass_keys
from arealink.method.compare.layout import Layout
from arealink.method.runs import add_up, number
from arealink.method.tables import table_of, to_numpy
from arealink.pipeline.limits import check_limits, name_block
from arealink.pipeline.link import Stages
from arealink.pipeline.read import Read
from arealink.spec.source import Side

# Rough seconds of one core, over all stages, and of starting each engine's jobs.
_PAIR, _RECORD_IN_PASS, _RECORD = 5e-8, 1.3e-6, 1e-5
_START = {"local": 3, "spark": 25}
_LARGEST = 3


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
                lines.append(f"    {name}: {left:,}{f' by {right:,}' if 'right' in self.records else ''} records")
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


def preview(stages: Stages) -> Preview:
    job, read = stages.job, stages.read()
    try:
        check_limits(job, read)
        refusal = None
    except InputError as error:
        refusal = str(error)
    passes = []
    for p, (name, sizes) in enumerate(zip(job.layout.pass_names, read.blocks, strict=True)):
        largest = [(name_block(job, read, p, key), n, m) for key, n, m in sizes.large[:_LARGEST].tolist()]
        passes.append(Pass(name, int(sizes.pairs), sizes.blocks, largest))
    tasks = max(job.engine.cores, len(read.parts))
    steps = [
        Step("send keys", len(read.parts), partial(_send_keys, job.layout, read, tasks)),
        Step("find partners", tasks, partial(_find_partners, job.spec.dedupe)),
        Step("count records", len(read.parts), _count_reached),
    ]
    reached = np.sum(job.engine.run(steps), axis=0)
    records = read.records.sum(axis=1)
    work = _PAIR * sum(each.pairs for each in passes) + _RECORD_IN_PASS * read.keyed[:, :-1].sum()
    seconds = _START[job.engine.name] + float(work + _RECORD * records.sum()) / job.engine.cores
    counts = (records, read.keyed[:, -1], records - reached[: len(records)])
    total, keyless, unreached = (dict(zip(job.spec.sides, count.tolist(), strict=True)) for count in counts)
    return Preview(passes, total, keyless, unreached, seconds, job.engine.cores, refusal)


def _send_keys(layout: Layout, read: Read, tasks: int, part: int, _: Inbox) -> Iterator[Send]:
    coded = (read.folder / "coded").read(read.parts[part], ["words", "right"])
    right = to_numpy(coded["right"])
    for p, keys in enumerate(pass_keys(layout, to_numpy(coded["words"])).T):
        rows = np.flatnonzero(keys).astype(np.int32)
        table = table_of(key=keys[rows], right=right[rows], part=np.full(len(rows), part, np.int32), row=rows)
        yield from scatter(f"pass {p}", table, ((keys[rows] >> np.uint64(8)) % np.uint64(tasks)).view(np.int64))


def _find_partners(dedupe: bool, _: int, inbox: Inbox) -> Iterator[Send]:
    for table in inbox.values():
        right, (examples, block) = to_numpy(table["right"]), number(to_numpy(table["key"]))
        sizes, on_right = np.bincount(block), add_up(block, right, len(examples))
        rows = np.flatnonzero((sizes > 1 if dedupe else (on_right > 0) & (on_right < sizes))[block])
        yield from scatter("reached", table.select(["right", "row"]), to_numpy(table["part"])[rows], rows)


def _count_reached(_: int, inbox: Inbox) -> Iterator[np.ndarray]:
    """The reached records of one part, under its side."""
    counts = np.zeros(2, np.int64)
    if "reached" in inbox:
        table = inbox["reached"]
        counts[int(table["right"][0].as_py())] = np.count_nonzero(np.bincount(to_numpy(table["row"])))
    yield counts
