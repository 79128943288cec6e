"""`arealink audit`."""

from typing import Annotated, Any

import typer

from arealink.cli.review import (
    Export,
    Import,
    Port,
    Reviewers,
    RunFolder,
    Show,
    Undo,
    describe_import,
    one_of,
    only_one,
    open_records,
    serve,
)
from arealink.cli.startup import uncollected
from arealink.errors import InputError


def command(
    run: RunFolder,
    size: Annotated[int | None, typer.Option(max=100_000, help="How many pairs to draw; 500 by default.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed draws the same pairs.")] = None,
    new: Annotated[bool, typer.Option("--new", help="Draw a fresh sample, of the results as they are now.")] = False,
    export: Export = None,
    import_: Import = None,
    undo: Undo = False,
    show: Annotated[bool, typer.Option("--result", help="Only show what the answers so far say.")] = False,
    calibration: Annotated[
        str | None, typer.Option("--belin-rubin", metavar="LABELS", help="Estimate from calibration data instead.")
    ] = None,
    port: Port = 0,
    reviewers: Reviewers = None,
    columns: Show = None,
) -> None:
    """Measure a run's error rates from answers to a random sample, on a local page or in a spreadsheet."""
    with uncollected():
        from arealink.labels.answers import latest, read_entries
        from arealink.review.audit import RESULT, askable, keep_sample, open_sample, result, sample_numbers, save_result
        from arealink.review.false_match_rates import belin_rubin
        from arealink.review.journal import open_journal
        from arealink.review.queue import Question
        from arealink.review.session import ReviewSession
        from arealink.review.sheet import export_sheets, import_sheet, shared_out
        from arealink.runs.finished import Finished
        from arealink.runs.ownership import check_ours

    only_one({"--export": export, "--import": import_, "--undo": undo, "--result": show, "--belin-rubin": calibration})
    only_one({"--new": new, "--import": import_, "--undo": undo, "--result": show, "--belin-rubin": calibration})
    only_one({"--size": size, "--belin-rubin": calibration})
    records = open_records(run, columns)
    check_ours(records.run.folder, [RESULT])
    if calibration is not None:
        fitted = belin_rubin(records.run, calibration, abs(seed or 0))
        save_result(records.run, "belin_rubin", fitted)
        print(f"{describe_calibration(fitted)}\nSaved: {run}/{RESULT}")
        return
    if (show or undo or import_ is not None) and not sample_numbers(records.run):
        raise InputError(f"{run} has no audit yet. Start one with `arealink audit {run}`, or with --export")
    sample = open_sample(records, size, seed, new)
    if not show and (new or export is None):
        with open_journal(records.run) as journal:  # a new sample must not replace one that a page has open
            if import_ is not None:
                pairs, reviewer = set(askable(records, sample)), one_of(reviewers)
                print(describe_import(import_sheet(records, journal, import_, sample.purpose, pairs, reviewer)))
            elif undo:
                print(f"Answers taken back: {len(journal.undo(journal.given(sample.purpose, one_of(reviewers)))):,}.")
            elif export is None:
                session = ReviewSession(records, journal, sample)
                serve(session, port, reviewers, lambda: keep_sample(records.run, sample))
    if export is not None:
        answered = latest(read_entries(records.run.folder), sample.purpose)
        waiting = [Question(pair, 0, 0, k) for k, pair in enumerate(askable(records, sample)) if pair not in answered]
        paths = export_sheets(records, shared_out(waiting, reviewers or ()), export, blind=True)
        keep_sample(records.run, sample)
        print(f"{len(waiting):,} pairs of the sample's {len(sample.drawn):,} are in {', '.join(paths)}.")
        print("Fill in label with same, different or unsure, and then --import the file.")
        return
    print(describe(found := result(Finished.at(run), sample)))
    if found["answered"] or undo:  # until then the last sample's result stands
        save_result(records.run, "sample", found)
        print(f"Saved: {run}/{RESULT}")


def describe(found: dict[str, Any]) -> str:
    """An audit's result in a few lines."""
    lines = [f"{'':28}{'pairs':>12}{'drawn':>8}{'wrong':>8}{'unknown':>9}"]
    for stratum in (stratum for stratum in found["strata"] if stratum["pairs"]):
        name = "{} {:g} to {:g}".format("linked," if stratum["links"] else "not linked,", *stratum["probability"])
        lines.append("{:28}{pairs:>12,}{drawn:>8,}{wrong:>8,}{unknown:>9,}".format(name, **stratum))
    lines += [
        "",
        f"With {found['confidence']:.0%} confidence, and no trust in the model:",
        f"False links:  {_between(found['false_links'], ',.0f')}; {_between(found['false_share'], '.2%')} of the links",
        f"Missed links: {_between(found['missed_links'], ',.0f')}; "
        f"{_between(found['missed_share'], '.2%')} of the matches in pairs/, counting review as missed",
        found["unseen"],
    ]
    if unknown := found["drawn"] - found["answered"] + found["unsure"]:
        lines.append(f"{unknown:,} of {found['drawn']:,} pairs have no sure answer. The bounds allow for the worst.")
    if not found["of_current_results"]:
        lines.append("This is of the results as they were when the sample was drawn. For the present ones, use --new.")
    return "\n".join(lines)


def describe_calibration(fitted: dict[str, Any]) -> str:
    """Belin and Rubin's estimate in a few lines."""
    return "\n".join([
        "Calibrated on {match:,} matches and {nonmatch:,} non-matches. Labels not on a record's best pair: {unused:,}."
        .format(**fitted["labels"]),
        f"If each left record took its best pair by weight alone (the curves overlap by {fitted['overlap']:.1%}):",
        f"{'from weight':>12}{'pairs':>12}  false (95% interval, if the curves have the right form)",
        *(
            f"{row['weight']:>12.2f}{row['pairs']:>12,}  {_between(row['false_share'], '.3%')}"
            + "  as many as the run links" * row["as_many_as_linked"]
            for row in fitted["cutoffs"]
        ),
    ])  # fmt: skip


def _between(value: dict[str, float | None], form: str) -> str:
    bounds = f"{value['low']:{form}} to {value['high']:{form}}"
    return bounds if value["estimate"] is None else f"{value['estimate']:{form}} ({bounds})"
