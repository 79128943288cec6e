"""`arealink text fit | predict | evaluate`"""

import json
from typing import Annotated, Any

import typer
from typer import Argument, Option

from arealink.errors import InputError

app = typer.Typer(help="Classify text, on the estimator that linkage uses.", no_args_is_help=True)

ModelFolder = Annotated[str, Argument(metavar="MODEL", help="The folder that `text fit` wrote.")]
Out = Annotated[str, Option(help="A new or empty folder.")]
ColumnName = Annotated[str, Option(help="The input's name for this column.")]
Separator = Annotated[str | None, Option(help="Cut each label at this text into several.")]
Assign = Annotated[float, Option(help="Assign a label from this probability up.")]
Review = Annotated[float, Option(help="Send a label to review from this probability up.")]
EngineName = Annotated[str | None, Option(help="local or spark.")]
Master = Annotated[str | None, Option(help="Spark's master URL.")]


@app.command()
def fit(
    train: Annotated[str, Argument(help="CSV or Parquet: id, text, and label (one, a list, or null).")],
    out: Out,
    model: Annotated[str, Option(help="auto, interactions, independence, multinomial, svm or stack.")] = "auto",
    structure: Annotated[str, Option(help="auto, one-vs-rest or most-probable.")] = "auto",
    hierarchy: Annotated[str | None, Option(help='The lengths of the broader codes, as "2,4", or a separator.')] = None,
    alpha: Annotated[float | None, Option(help="Smoothing, above 1. By default it is tuned.")] = None,
    label_weight: Annotated[
        float | None, Option("--lambda", help="The weight of labelled documents; 1 ignores the rest. By default tuned.")
    ] = None,
    min_count: Annotated[int, Option(help="Drop terms that fewer documents hold.")] = 2,
    max_unlabelled: Annotated[int, Option(help="Sample about this many unlabelled documents at most.")] = 20_000,
    language: Annotated[str, Option(help="The stemmer's language, or none.")] = "english",
    stop_words: Annotated[str | None, Option(help="A UTF-8 file of words to drop, in place of the default.")] = None,
    sequence: Annotated[int, Option(help="The most consecutive words in a term.")] = 2,
    html: Annotated[bool, Option("--html", help="Drop HTML tags.")] = False,
    seed: Annotated[int, Option(help="Decides the held-out documents.")] = 0,
    id_column: ColumnName = "id",
    text_column: ColumnName = "text",
    label_column: ColumnName = "label",
    label_separator: Separator = None,
    engine: EngineName = None,
    master: Master = None,
) -> None:
    """Learn from labelled documents, and from unlabelled ones where they help."""
    from arealink import text

    stopped = None if stop_words is None else _words(stop_words)
    tokens = text.Tokens(None if language == "none" else language, stopped, sequence, html=html)
    options = text.Options(model, structure, hierarchy, alpha, label_weight, min_count, max_unlabelled, tokens, seed)
    columns = text.Columns(id_column, text_column, label_column, label_separator)
    fitted = text.fit(train, out, options, columns=columns, engine=engine, master=master)
    counts = "{labelled:,} labelled and {unlabelled:,} unlabelled documents".format(**fitted.summary)
    print(f"{out}: {len(fitted.labels):,} labels, from {counts}.")
    top = fitted.summary["nodes"][0]
    members = " + ".join("{model} (alpha {alpha:g}, lambda {label_weight:g})".format(**one) for one in top["members"])
    print(f"{members}, {top['structure']}. Held-out break-even point: {top['held_out_break_even']:.3f}.")


@app.command()
def predict(
    model: ModelFolder,
    data: Annotated[str, Argument(help="CSV or Parquet: id and text.")],
    out: Out,
    assign: Assign = 0.9,
    review: Review = 0.1,
    id_column: ColumnName = "id",
    text_column: ColumnName = "text",
    engine: EngineName = None,
    master: Master = None,
) -> None:
    """Write Parquet with a row for each document and label: id, label, weight, probability, decision."""
    from arealink import text

    cutoffs, columns = text.Cutoffs(assign, review), text.Columns(id_column, text_column)
    counts = text.predict(model, data, out, cutoffs=cutoffs, columns=columns, engine=engine, master=master)
    line = "{}: {documents:,} documents; {assigned:,} with a label assigned, {review:,} to review, {empty:,} empty."
    print(line.format(out, **counts))


@app.command()
def evaluate(
    model: ModelFolder,
    data: Annotated[str, Argument(help="CSV or Parquet: id, text and label.")],
    as_json: Annotated[bool, Option("--json", help="Print every measure, as JSON.")] = False,
    assign: Assign = 0.9,
    review: Review = 0.1,
    id_column: ColumnName = "id",
    text_column: ColumnName = "text",
    label_column: ColumnName = "label",
    label_separator: Separator = None,
    engine: EngineName = None,
    master: Master = None,
) -> None:
    """Measure a model on labelled documents."""
    from arealink import text

    cutoffs, columns = text.Cutoffs(assign, review), text.Columns(id_column, text_column, label_column, label_separator)
    result = text.evaluate(model, data, cutoffs=cutoffs, columns=columns, engine=engine, master=master)
    print(json.dumps(result, indent=1) if as_json else _describe(result))


def _words(path: str) -> tuple[str, ...]:
    from arealink.files.storage import read_bytes

    try:
        return tuple(read_bytes(path).decode("utf-8-sig").split())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8") from None


def _describe(result: dict[str, Any]) -> str:
    rows = [("".join(filter(str.isprintable, row["label"])), f"{row['documents']:,}", row) for row in result["classes"]]
    rows += [(f"{kind} average", "", result[kind]) for kind in ("micro", "macro")]
    width = max(len(name) for name, _, _ in rows)
    line = "{}{:>11}{precision:>11.3f}{recall:>8.3f}{f1:>8.3f}{break_even:>12.3f}"
    return "\n".join(
        [
            f"{'label':{width}}{'documents':>11}{'precision':>11}{'recall':>8}{'F1':>8}{'break-even':>12}",
            *(line.format(name.ljust(width), documents, **row) for name, documents, row in rows),
            "",
            "The likeliest label is right for {accuracy:.1%} of {documents:,} documents.".format(**result),
            "Assigned labels are {assigned[precision]:.1%} right; {review:,} documents need review.".format(**result),
        ]
    )
