"""`arealink explain`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len

from arealink.cli.startup import uncollected
from arealink.cli.terminal import as_table, percent, safe

if TYPE_CHECKING:
    from arealink.review.explain import Contribution, Explanation


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    left_id: Annotated[str, typer.Argument(help="A record of the left file or, with named sources, SOURCE:ID.")],
    right_id: Annotated[str | None, typer.Argument(help="Its partner. By default, its best one.")] = None,
    right: Annotated[bool, typer.Option("--right", help="The one id given is of the right file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure in full.")] = False,
) -> None:
    """Show why a pair has its probability, or why it was never compared."""
    with uncollected():
        from arealink.review.explain import explain

        explanation = explain(run, left_id, right_id, right=right)
    print(json.dumps(asdict(explanation), indent=1) if as_json else describe(explanation))


def describe(found: "Explanation") -> str:
    """An explanation for a terminal."""
    ids = [safe(record["name"]) for record in found.records]
    passes = as_table([["  " + name, reason] for name, reason in found.passes.items()])
    if not found.steps:
        (record,) = found.records
        why = "No record shares a key with it" if record["status"] == "no candidate" else "Every pair scored too low"
        values = as_table([["  " + name, value] for name, value in record["values"].items()])
        hint = "Give a second id to see what that pair scores."
        return "\n".join([f"{ids[0]}: {record['status']}", "", *values, "", f"{why}. Its keys:", *passes, "", hint])

    def row(step: "Contribution") -> list[str]:
        values = [record["values"].get(step.name, "") if step.kind == "field" else "" for record in found.records]
        weight = "" if step.weight is None else f"{round(step.weight, 2) + 0:+.2f}"
        return [step.name, weight, percent(step.probability), step.note, *values]

    alone = sum(step.kind in ("prior", "pass", "field") for step in found.steps)
    rows = [["", "weight", "probability", "", *ids], *map(row, found.steps)]
    total = [
        "the pair alone",
        f"{found.weight:+.2f}",
        percent(found.pair_probability or 0),
        "all but the prior",
        "",
        "",
    ]
    rows.insert(alone + 1, total)
    steps = as_table([[r[0], *r[4:], *r[1:4]] for r in rows], numbers=(3, 4))
    rule = "-" * max(map(cell_len, steps))
    lines = [f"{ids[0]} and {ids[1]}: {_verdict(found)}", "", steps[0], rule, *steps[1 : alone + 1], rule]
    lines += [*steps[alone + 1 :], "", "Weights are log2 odds. Each field's is given the fields above it."]
    if found.passes:
        lines += ["", "No pass proposes this pair:", *passes]
    if found.rivals:
        rivals = [
            ["  " + rival.id_left, rival.id_right, percent(rival.probability), *rival.values.values()]
            for rival in found.rivals
        ]
        lines += ["", "Other pairs with one of these records:", *as_table(rivals, numbers=(2,))]
        lines += [f"  and {found.other_rivals:,} more"] * (found.other_rivals > 0)
    lines.append("")
    for name, record in zip(ids, found.records, strict=True):
        partner = record["partner"] and f", best partner {safe(record['partner'])}"
        cluster = record.get("cluster") and f", cluster {safe(record['cluster'])}"
        lines.append(f"{name}: {record['status']}{partner or ''}{cluster or ''}")
    if found.answer is not None and found.steps[-1].kind != "label":
        lines.append(f"Answered in review: {found.answer}. This run's result does not use that answer.")
    return "\n".join(lines)


def _verdict(found: "Explanation") -> str:
    if found.probability is not None:
        return f"{found.decision}, probability {percent(found.probability)}"
    alone = percent(found.pair_probability or 0)
    if found.proposed_by is None:
        return f"never proposed, so not linked. Alone it would have had probability {alone}"
    return f"compared and dropped, as too weak or beaten by a rival. Alone it has probability {alone}"
