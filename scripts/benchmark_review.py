"""How much review mends, and how often the audit's bounds hold, with the truth giving the answers.

python scripts/benchmark_review.py CONF LEFT RIGHT TRUTH [--questions 500] [--audits 200]
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from arealink.config import load
from arealink.errors import InputError
from arealink.evaluate import evaluate
from arealink.files.sources import open_source
from arealink.files.storage import Folder
from arealink.labels.answers import Answer, Label
from arealink.method.standardise import as_text
from arealink.pipeline.link import Request, begin
from arealink.review.audit import SIZE, draw, error_rates, findings
from arealink.review.false_match_rates import belin_rubin
from arealink.review.journal import REVIEW, open_journal
from arealink.review.queue import Queue
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import Pair
from arealink.spec.source import Source


def pairs_of(table: pa.Table) -> list[Pair]:
    return list(zip(*(as_text(table[name]).to_pylist() for name in ("id_left", "id_right")), strict=True))


def label(pair: Pair, truth: set[Pair]) -> Label:
    return "match" if pair in truth else "nonmatch"


def one_by_one(run: Finished, truth: set[Pair], count: int) -> list[Pair]:
    """The questions as the page asks them, each chosen in the light of the answers before."""
    queue, answers = Queue(run), dict[Pair, Answer]()
    while len(answers) < count and (questions := queue.ask(answers)[0]):
        pair = questions[0].pair
        answers[pair] = Answer(*pair, label(pair, truth), ({}, {}))
    return list(answers)


def audit_coverage(run: Finished, pairs: pa.Table, truth: set[Pair], audits: int) -> None:
    true = np.array([pair in truth for pair in pairs_of(pairs)])
    linked = np.array(pairs["decision"].to_pylist()) == "link"
    false, missed = (linked & ~true).sum(), (~linked & true).sum()
    actual = {"false_links": false, "missed_links": missed, "missed_share": missed / true.sum()}
    rates = []
    for seed in range(audits):
        sample, sizes, _ = draw(run, SIZE, seed)
        labels = [label(pair, truth) for pair in pairs_of(sample)]
        rates.append(error_rates(findings(sizes, sample["stratum"].to_numpy(), labels)))
    for name, value in actual.items():
        estimate, low, high = np.array([list(each[name].values()) for each in rates]).T
        print(
            f"audit, {name}: actually {value:.4g}; covered in {((low <= value) & (value <= high)).sum()} of {audits}; "
            f"mean estimate {estimate.mean():.4g}; median bounds {np.median(low):.4g} to {np.median(high):.4g}"
        )


def calibration(run: Finished, pairs: pa.Table, truth: set[Pair], path: Path) -> None:
    """Belin and Rubin's estimate from 200 labels of each class, against the truth."""
    ordered = pairs.sort_by([("weight", "ascending"), ("id_right", "descending")])
    best = {pair[0]: (pair, w) for pair, w in zip(pairs_of(ordered), ordered["weight"].to_pylist(), strict=True)}
    listed, weights = zip(*best.values(), strict=True)
    true, rng = np.array([pair in truth for pair in listed]), np.random.default_rng(0)
    chosen = [listed[k] for rows in (true, ~true) for k in rng.permutation(np.flatnonzero(rows))[:200]]
    path.write_text("id_left,id_right,label\n" + "".join(f"{a},{b},{label((a, b), truth)}\n" for a, b in chosen))
    try:
        for row in belin_rubin(run, str(path))["cutoffs"]:
            actual = 1 - true[np.array(weights) >= row["weight"]].mean()
            estimate = "{estimate:.3%} ({low:.3%} to {high:.3%})".format(**row["false_share"])
            print(f"Belin and Rubin, from weight {row['weight']}: {estimate}; actually {actual:.3%}")
    except InputError as error:
        print(f"Belin and Rubin: refused: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("conf", "left", "right", "truth"):
        parser.add_argument(name)
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--audits", type=int, default=200)
    options = parser.parse_args()
    wanted = dict.fromkeys(("id_left", "id_right"), "TRUTH")
    truth = set(pairs_of(open_source(Source(path=options.truth), wanted).head(10**9)))
    with tempfile.TemporaryDirectory() as scratch:
        out = f"{scratch}/run"

        def link(name: str, asked: Iterable[Pair] = ()) -> Finished:
            """Link with just these pairs answered, and print the errors."""
            if pairs := list(asked):
                with open_journal(run := Finished.at(out)) as journal:
                    if earlier := journal.given(REVIEW):
                        journal.undo(earlier)
                    marked = zip(pairs, Records(run).marks(pairs), strict=True)
                    journal.add(REVIEW, [Answer(*pair, label(pair, truth), marks) for pair, marks in marked])
            with begin(Request(load(options.conf, left=options.left, right=options.right), Folder.at(out))) as stages:
                stages.finish("pairs", lambda *_: None)
            scores = evaluate(out, options.truth)
            at_half, decided = (scores[key]["false"] + scores[key]["missed"] for key in ("probability", "decisions"))
            print(
                f"{name:22} {len(pairs):5} answers: {at_half:6,} errors at 0.5, {decided:6,} in the links", flush=True
            )
            return Finished.at(out)

        run, count = link("no review"), options.questions
        pairs = run.table("pairs")
        doubtful = sorted(pairs_of(pairs.filter(np.abs(pairs["probability"].to_numpy() - 0.5) <= 0.49)))
        ways = {
            "the page's order": one_by_one(run, truth, count),
            "one exported sheet": [question.pair for question in Queue(run, count).ask({}, count)[0]],
            **{
                f"at random, seed {seed}": [
                    doubtful[k] for k in np.random.default_rng(seed).permutation(len(doubtful))[:count]
                ]
                for seed in range(2)
            },
        }
        audit_coverage(run, pairs, truth, options.audits)
        calibration(run, pairs, truth, Path(scratch) / "calibration.csv")
        for name, asked in ways.items():
            link(name, asked)


if __name__ == "__main__":
    main()
