"""`arealink evaluate`"""

import json
from typing import Annotated, Any

import typer


def command(
    run: Annotated[str, typer.Argument(help="The folder of a finished run.")],
    truth: Annotated[
        str, typer.Argument(help="Parquet or CSV: id_left and id_right of every true pair, or source, id and person.")
    ],
    threshold: Annotated[float, typer.Option(help="Also score the probabilities from this value up.")] = 0.5,
    as_json: Annotated[bool, typer.Option("--json", help="Print all of evaluation.json.")] = False,
) -> None:
    """Score a run against the truth, counting those that blocking lost, and add that to its report."""
    from arealink.evaluate import evaluate
    from arealink.files.storage import Folder
    from arealink.report import NAME, rebuild
    from arealink.runs.finished import Finished

    result = evaluate(run, truth, threshold)
    if Folder.at(run).has(NAME):
        rebuild(Finished.at(run))
    print(json.dumps(result, indent=1) if as_json else describe(result))


def describe(result: dict[str, Any]) -> str:
    """An evaluation in a few lines."""
    rows = {"decisions": "links", "clusters": "clusters"}
    rows |= {column: f"{column} >= {result['threshold']:g}" for column in ("probability", "pair_probability")}
    lines = [f"{'':26}{'false':>10}{'missed':>10}{'precision':>11}{'recall':>9}{'F1':>9}"]
    lines += [
        "{:26}{false:>10,}{missed:>10,}{precision:>11.4f}{recall:>9.4f}{f1:>9.4f}".format(label, **result[key])
        for key, label in rows.items()
        if key in result
    ]
    missed = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in result["missed"].items() if count)
    whole = "People: {people:,}, of whom {exact:,} are found exactly and {split:,} are split. "
    whole += "Clusters: {clusters:,}, of which {merged:,} mix people."
    return "\n".join(
        [
            *lines,
            "",
            *([whole.format(**result["clusters"])] if "people" in result.get("clusters", ()) else []),
            f"True pairs: {result['true_pairs']:,}. Break-even point: {result['break_even']:.4f}.",
            f"True pairs not linked: {missed or 'none'}.",
            "In review: {pairs:,} pairs, {true:,} of them true.".format(**result["review"]),
            "False links: {false:,}, where the model expected {false_expected:,.0f}.".format(**result["decisions"]),
        ]
    )
