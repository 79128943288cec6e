"""One sitting of a review or an audit: the next question, and what becomes of each answer."""

from dataclasses import dataclass, field
from typing import Any

from arealink.errors import InputError
from arealink.labels.answers import Answer, Label, latest, sure
from arealink.labels.implied import Implied
from arealink.review.audit import Sample, askable
from arealink.review.cases import case_of
from arealink.review.journal import REVIEW, Journal, current
from arealink.review.queue import Queue
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import Pair, pairing_of


@dataclass
class ReviewSession:
    """With a `sample` the questions are the audit's, and otherwise the queue's. Each method returns the next view."""

    records: Records
    journal: Journal
    sample: Sample | None = None
    _queue: Queue = field(init=False)
    _answers: dict[Pair, Answer] = field(init=False)
    _sampled: list[Pair] = field(init=False)

    def __post_init__(self) -> None:
        self._queue = Queue(self.records.run)
        self._sampled = [] if self.sample is None else askable(self.records, self.sample)
        self._answers = current(self.records, latest(self.journal.entries, self.purpose if self.sample else None))

    @property
    def purpose(self) -> str:
        return REVIEW if self.sample is None else self.sample.purpose

    def view(self, pair: Pair | None = None) -> dict[str, Any]:
        """The page's whole state, showing `pair` or else the next question."""
        self._follow_run()
        if self.sample is None:
            questions, remaining = self._queue.ask(self._answers)
            waiting = [question.pair for question in questions]
        else:
            waiting = [each for each in self._sampled if each not in self._answers]
            questions, remaining = [], len(waiting)
        shown = pair or next(iter(waiting), None)
        last = self.journal.last(self.purpose)
        return {
            "audit": self.sample is not None,
            "deduplication": len(self.records.run.spec.sides) == 1,
            "answered": len(self._answers),
            "remaining": remaining,
            "can_undo": last is not None and len(last[1].answers) == 1,
            "gain": questions[0].gain if questions and questions[0].pair == shown else None,
            "case": shown and case_of(self.records, shown, self._answers, blind=self.sample is not None),
        }

    def answer(self, pair: Pair, label: Label) -> dict[str, Any]:
        self._follow_run()
        spec, ((left, right),) = self.records.run.spec, self.records.marks([pair])
        allowed = pair in self._sampled if self.sample else pairing_of(spec, pair)
        if left is None or right is None or not allowed:
            raise InputError("that pair is not one of the questions. Reload the page")
        if self.sample is None and label != "unsure":
            others = {other: match for other, match in sure(self._answers).items() if other != pair}
            if Implied(spec, others).verdict(pair) == (label != "match"):
                raise InputError("earlier answers about these records rule that out. Change one of them first")
        answer = Answer(*pair, label, (left, right))
        self.journal.add(self.purpose, [answer])
        if self._answers.pop(pair, None) is not None:
            self._queue.forget()
        self._answers[pair] = answer
        return self.view()

    def undo(self) -> dict[str, Any]:
        """Take back the last answer and show its pair again."""
        last = self.journal.last(self.purpose)
        if last is not None and len(last[1].answers) > 1:
            raise InputError("the last answers were imported together. Take them back with --undo")
        (answer,) = self.journal.undo(self.purpose)
        self.__post_init__()
        return self.view(answer.pair if current(self.records, {answer.pair: answer}) else None)

    def _follow_run(self) -> None:
        """Take up the new results if the files have been linked again meanwhile."""
        run = Finished.at(self.records.run.folder.uri)
        if run.summary != self.records.run.summary:
            self.records = Records(run)
            self.journal.spec = run.spec
            self.__post_init__()
