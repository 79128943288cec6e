"""`arealink review`."""

import re
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from arealink.cli.startup import uncollected
from arealink.cli.terminal import safe
from arealink.errors import InputError

if TYPE_CHECKING:
    from arealink.review.records import Records
    from arealink.review.session import ReviewSession
    from arealink.review.sheet import Imported


def _plain_name(name: str) -> str:
    """A name becomes part of a file's."""
    if not re.fullmatch(r"\w[\w .-]{0,39}", name):
        raise typer.BadParameter("a reviewer's name has up to 40 letters, digits, spaces, dots and hyphens")
    return name


RunFolder = Annotated[str, typer.Argument(help="The folder of a finished run.")]
Export = Annotated[str | None, typer.Option(metavar="FILE", help="Write the questions to a new .xlsx or .csv file.")]
Import = Annotated[str | None, typer.Option("--import", metavar="FILE", help="Store the answers in its label column.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take back the last answer, or the last import.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The page's port. By default, any that is free.")]
Reviewers = Annotated[
    list[str] | None,
    typer.Option(
        "--reviewer", metavar="NAME", parser=_plain_name, help="Give each their own page or sheet. Repeatable."
    ),
]
Show = Annotated[
    list[str] | None, typer.Option("--show", metavar="COLUMN", help="Show this input column as well. Repeatable.")
]
EXPORTED = 500


def command(
    run: RunFolder,
    export: Export = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=100_000, help=f"How many questions to export; {EXPORTED} by default.")
    ] = None,
    second: Annotated[bool, typer.Option("--second", help="Export the unsure and disputed pairs instead.")] = False,
    import_: Import = None,
    undo: Undo = False,
    port: Port = 0,
    reviewers: Reviewers = None,
    columns: Show = None,
) -> None:
    """Answer the doubtful pairs, on a local page or in a spreadsheet. The next link into RUN applies the answers."""
    with uncollected():
        from arealink.labels.answers import latest, read_entries, withdrawn
        from arealink.review.journal import REVIEW, current, open_journal
        from arealink.review.known import Known
        from arealink.review.queue import Question, Queue, second_look
        from arealink.review.session import ReviewSession
        from arealink.review.sheet import export_sheets, import_sheet, shared_out

    only_one({"--export": export, "--import": import_, "--undo": undo})
    if (limit is not None or second) and export is None:
        raise InputError(f"{'--second' if second else '--limit'} is for --export. Add that, or leave it out")
    records = open_records(run, columns)
    if export is not None:
        entries, count = read_entries(records.run.folder), limit or EXPORTED
        answers = current(records, latest(entries))
        again = second_look(Known.of(records.run.spec, answers))
        if second:
            questions, remaining = [Question(pair, 0, 0, k) for k, pair in enumerate(again[:count])], len(again)
        else:
            questions, remaining = Queue(records.run, count, withdrawn(entries)).ask(answers, count)
        paths = export_sheets(records, shared_out(questions, reviewers or ()), export, blind=second, again=second)
        mended = "" if second else f", and should mend {sum(each.gain for each in questions):,.0f} errors"
        print(f"{len(questions):,} of {remaining:,} open pairs are in {', '.join(paths)}{mended}.")
        print("Fill in label with same, different or unsure, and then --import the file.")
        if again and not second:
            print(f"Unsure or disputed: {len(again):,}. --second exports those.")
        return
    with open_journal(records.run) as journal:
        if import_ is not None:
            print(describe_import(import_sheet(records, journal, import_, reviewer=one_of(reviewers))))
        elif undo:
            print(f"Answers taken back: {len(journal.undo(journal.given(REVIEW, one_of(reviewers)))):,}.")
        else:
            serve(ReviewSession(records, journal), port, reviewers)
        print(f"Answers in {run}: {len(latest(journal.entries)):,}. Link into that folder again to apply them.")


def open_records(run: str, columns: list[str] | None) -> "Records":
    """A run keeps only the columns that it compared, so any others to show come from its inputs."""
    from arealink.review.records import Records
    from arealink.runs.finished import Finished

    if not columns:
        return Records(Finished.at(run))
    from arealink.api.exporting import columns_by_record

    return Records(Finished.at(run), columns_by_record(run, columns))


def only_one(options: dict[str, object]) -> None:
    given = [name for name, value in options.items() if value not in (None, False)]
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} do not go together. Give one at a time")


def one_of(reviewers: list[str] | None) -> str | None:
    if reviewers and reviewers[1:]:
        raise InputError("--import and --undo are for one --reviewer at a time")
    return reviewers[0] if reviewers else None


def describe_import(imported: "Imported") -> str:
    counts = "Stored {:,} same, {:,} different and {:,} unsure".format(
        *(imported.labels[label] for label in ("match", "nonmatch", "unsure"))
    )
    lines = [f"{counts}; {imported.changed:,} replace an earlier answer. Known already: {imported.repeated:,}."]
    if rows := imported.set_aside:
        cause = "their ids no longer belong to the people that the sheet showed"
        lines.append(f"Set aside: {len(rows):,}, since {cause}. They are rows {', '.join(map(str, rows))}.")
    if imported.disputed:
        lines.append(f"Disputed: {len(imported.disputed):,}. Neither answer applies until a second look settles them:")
        lines += [safe("  row {}: {} and {}".format(row.number, *row.pair)) for row in imported.disputed]
    return "\n".join(lines)


def serve(
    session: "ReviewSession", port: int, reviewers: list[str] | None, ready: Callable[[], None] = lambda: None
) -> None:
    """Show the page until the user stops it. `ready` is called once the port is ours."""
    from arealink.review.server import Server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Server(session, port, reviewers or ()) as server, suppress(KeyboardInterrupt):
        ready()
        for name in server.tokens:
            print(f"Open {server.url(name)}" + f" as {name}" * bool(name))
        print("Each answer is saved as it is given. Stop with Ctrl-C.", flush=True)
        server.serve_forever()
    server.lock.acquire()  # lets a request under way finish, and keeps any other from the closed journal
