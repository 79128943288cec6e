"""Refusing a ruinous job before it starts, and naming the blocks that make it so."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial

from arealink.engines import Inputs, Output, Step, Total
from arealink.errors import InputError
from arealink.method.blocking import pass_keys
from arealink.method.compare.layout import Layout
from arealink.method.standardise import as_text
from arealink.method.tables import to_numpy
from arealink.pipeline.job import Job
from arealink.schemas import ENCODED, VALUES
from arealink.schemas.stages import Chunk, Read, Standardised
from arealink.spec.linkage import AREA, Spec

MAX_PAIRS = {"local": 2e10, "spark": 1e13}
BYTES_PER_RECORD = 600
"""The least disk that a linkage takes beyond its standardised records."""
LARGEST = 3
_PLACES = ("postcode", "town", "category", "sex")
_NAMES: Total[dict[tuple[int, int], str]] = Total(
    "names", lambda some: {k: v for d in some[::-1] for k, v in d.items()}
)
"""Each block's name, by its pass and key, from the first part that has one of its records."""


def check_limits(job: Job, read: Read, records: Standardised) -> None:
    limit, pairs = job.spec.work.max_pairs or MAX_PAIRS[job.engine.name], sum(each.pairs for each in records.blocks)
    if pairs > limit:
        lines = [f"the passes propose {pairs:,.0f} pairs, past the limit of {limit:,.0f}."]
        largest = largest_blocks(job, read, records)
        for p in sorted(range(len(largest)), key=lambda p: -records.blocks[p].pairs)[:2]:
            lines.append(f"pass {job.layout.pass_names[p]}: {records.blocks[p].pairs:,.0f} pairs")
            lines += [f"  {name}: {n:,}{f' by {m:,}' * (len(job.spec.sides) > 1)} records" for name, n, m in largest[p]]
        remedy = (
            "List a placeholder under the field's `missing`, add a key to the pass, or raise max_pairs under [work]"
        )
        raise InputError("\n       ".join([*lines, remedy]))
    if (folder := records.encoded.folder).local and job.engine.name == "local":
        needed, free = records.records.sum() * BYTES_PER_RECORD, shutil.disk_usage(folder.uri).free
        if needed > free:
            cause = f"the records need over {needed / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f}"
            raise InputError(f"{cause}. Give --out a folder on a larger one, or use --engine spark")


def largest_blocks(job: Job, read: Read, records: Standardised) -> list[list[tuple[str, int, int]]]:
    """For each pass, the name, the left records and the right records of its few largest blocks."""
    large = [each.large[:LARGEST].tolist() for each in records.blocks]
    work = partial(_name_blocks, job.spec, job.layout, read.chunks, [[key for key, *_ in some] for some in large])
    names = job.engine.run([Step("name blocks", len(read.chunks), work, [read.values, records.encoded], [_NAMES])])
    return [[(names[_NAMES][p, key], left, right) for key, left, right in some] for p, some in enumerate(large)]


def _name_blocks(
    spec: Spec, layout: Layout, chunks: list[Chunk], wanted: Sequence[list[int]], part: int, inputs: Inputs
) -> Iterator[Output]:
    """Only places and codes are shown. For a name or a date, one of the block's records is pointed to."""
    keys, side = pass_keys(layout, to_numpy(inputs[ENCODED]["codes"])), spec.sides[chunks[part].source]
    for p, key in ((p, key) for p, some in enumerate(wanted) for key in some if key in keys[:, p]):
        values, parts = inputs[VALUES].slice(int((keys[:, p] == key).argmax()), 1), []
        for compared in (layout.fields[f] for f in layout.passes[p]):
            shown = (compared.name in spec.fields and compared.field.role in _PLACES) or compared.name == AREA
            if shown and not compared.field.part_of(side):
                columns = compared.field.columns_in(compared.name, side)
                parts.append(f"{compared.name} {' '.join(str(as_text(values[c])[0]) for c in columns)}")
            else:
                record = values.columns[-1][0].as_py() + chunks[part].offset
                parts.append(f"{compared.name} as in {side} record {record:,}")
        yield _NAMES.of({(p, key): ", ".join(parts) or "every record"})
