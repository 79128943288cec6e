"""Refusing a ruinous job before it starts."""

import os

from arealink.errors import InputError
from arealink.method.blocking import pass_keys
from arealink.method.standardise import as_text
from arealink.method.tables import to_numpy
from arealink.pipeline.job import Job
from arealink.pipeline.read import Read

MAX_PAIRS = {"local": 2e10, "spark": 1e13}
BYTES_PER_RECORD = 1200
"""The local engine's peak memory, for ten fields and seven passes."""
_PLACES = ("postcode", "town", "category", "sex")


def check_limits(job: Job, read: Read) -> None:
    limit, pairs = job.spec.work.max_pairs or MAX_PAIRS[job.engine.name], sum(blocks.pairs for blocks in read.blocks)
    if pairs > limit:
        worst = sorted(range(len(read.blocks)), key=lambda p: -read.blocks[p].pairs)[:2]
        lines = [
            f"the passes propose {pairs:,.0f} pairs, past the limit of {limit:,.0f}.",
            *(line for p in worst for line in describe_pass(job, read, p, 3)),
            "List a placeholder under the field's `missing`, add a key to the pass, or raise max_pairs under [work]",
        ]
        raise InputError("\n       ".join(lines))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if job.engine.name == "local" and read.records.sum() * BYTES_PER_RECORD > memory:
        raise InputError(f"{read.records.sum():,} records will not fit this machine's memory. Use --engine spark")


def describe_pass(job: Job, read: Read, p: int, blocks: int) -> list[str]:
    """A line for the pass, and one for each of its largest blocks."""
    lines = [f"pass {job.layout.pass_names[p]}: {read.blocks[p].pairs:,.0f} pairs"]
    for key, left, right in read.blocks[p].large[:blocks].tolist():
        sizes = f"{left:,} records" if job.spec.dedupe else f"{left:,} by {right:,} records"
        lines.append(f"  {name_block(job, read, p, key)}: {sizes}")
    return lines


def name_block(job: Job, read: Read, p: int, key: int) -> str:
    """A block by its key. Only places and codes are shown: for a name or a date, one of its records is pointed to."""
    layout = job.layout
    for number, name in enumerate(read.parts):
        coded = (read.folder / "coded").read(name)
        holds = pass_keys(layout, to_numpy(coded["words"]))[:, p] == key
        if holds.any():
            row, side = int(holds.argmax()), job.spec.sides[int(coded["right"][0].as_py())]
            values, parts = (read.folder / "values").read(name).slice(row, 1), []
            for compared in (layout.fields[f] for f in layout.passes[p]):
                columns = compared.field.columns(compared.name, side)
                shown = (compared.name in job.spec.fields and compared.field.role in _PLACES) or compared.name == "area"
                if shown and not compared.field.part_of(side):
                    parts.append(f"{compared.name} {' '.join(str(as_text(values[c])[0]) for c in columns)}")
                else:
                    parts.append(f"{compared.name} as in {side} record {read.first_rows[number] + row + 1:,}")
            return ", ".join(parts) or "every record"
    raise AssertionError("a measured block has records")
