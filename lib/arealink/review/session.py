"""One sitting of a review or an audit: each reviewer's next question, and what becomes of each answer."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from arealink.errors import InputError
from arealink.labels.answers import Answer, Label, disputed, latest, opinions, sure, withdrawn
from arealink.labels.implied import Implied
from arealink.review.audit import Sample, askable
from arealink.review.cases import case_of
from arealink.review.journal import REVIEW, Journal, current
from arealink.review.known import Known
from arealink.review.queue import Question, Queue, second_look
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.runs.names import Pair, pairing_of

IDLE_SECONDS = 900
"""A reviewer who does nothing for so long gives up their groups of rivals."""


@dataclass(frozen=True)
class Tab:
    """Who asks, and from where."""

    reviewer: str = ""
    name: str = ""
    """Chosen at random by the page."""
    second: bool = False
    """Whether it shows the second queue."""
    seen: int | None = None
    """How many entries the journal had when its view was made."""


_ANYONE = Tab()


@dataclass
class ReviewSession:
    """With a `sample` the questions are the audit's, and otherwise the queue's. Each method returns the next view."""

    records: Records
    journal: Journal
    sample: Sample | None = None
    _queue: Queue = field(init=False)
    _answers: dict[Pair, Answer] = field(init=False)
    _sampled: list[Pair] = field(init=False)
    _shown: dict[str, set[Pair]] = field(default_factory=lambda: defaultdict(set), init=False)
    """By reviewer. The groups of these pairs are theirs."""
    _active: dict[str, float] = field(default_factory=dict, init=False)
    _tabs: dict[int, str] = field(default_factory=dict, init=False)
    """Which tab gave each entry of this sitting."""

    def __post_init__(self) -> None:
        self._queue = Queue(self.records.run, withdrawn=withdrawn(self.journal.entries))
        self._sampled = [] if self.sample is None else askable(self.records, self.sample)
        self._answers = current(self.records, latest(self.journal.entries, self._heard))

    @property
    def purpose(self) -> str:
        return REVIEW if self.sample is None else self.sample.purpose

    def view(self, pair: Pair | None = None, tab: Tab = _ANYONE) -> dict[str, Any]:
        """The page's whole state, showing `pair` or else the next question."""
        self._follow_run()
        self._active[tab.reviewer] = now = time.monotonic()
        others = (name for name, last in self._active.items() if name != tab.reviewer and now - last < IDLE_SECONDS)
        taken, known = {own for name in others for own in self._shown[name]}, self._known
        questions: list[Question] = []
        again: list[Pair] = []
        if self.sample is None:
            (questions, remaining), again = self._queue.ask(self._answers, taken=taken), second_look(known)
            waiting = again if tab.second else [question.pair for question in questions]
        else:
            remaining = len(waiting := [each for each in self._sampled if each not in self._answers])
            waiting = [each for each in waiting if each not in taken]
        if shown := pair or next(iter(waiting), None):
            self._shown[tab.reviewer].add(shown)
        undoable, said = self._undoable(tab), opinions(self.journal.entries).get(shown or ("", ""), {})
        return {
            "audit": self.sample is not None,
            "deduplication": len(self.records.run.spec.sides) == 1,
            "reviewer": tab.reviewer,
            "seen": len(self.journal.entries),
            "answered": len(self._answers),
            "remaining": remaining,
            "second": len(again),
            "can_undo": bool(undoable) and len(self.journal.entries[undoable[-1]].answers) == 1,
            "gain": questions[0].gain if questions and questions[0].pair == shown else None,
            "said": [] if self.sample else [[*voice, answer.label] for voice, answer in said.items()],
            "case": shown and case_of(self.records, shown, known, blind=self.sample is not None),
        }

    def answer(self, pair: Pair, label: Label, tab: Tab = _ANYONE) -> dict[str, Any]:
        self._follow_run()
        spec, ((left, right),) = self.records.run.spec, self.records.marks([pair])
        allowed = pair in self._sampled if self.sample else pairing_of(spec, pair)
        if left is None or right is None or not allowed:
            raise InputError("that pair is not one of the questions. Reload the page")
        unseen = (k for k in self.journal.given(self.purpose, tab.reviewer) if tab.seen is not None and k >= tab.seen)
        since = [own for place in unseen for own in self.journal.entries[place].answers]
        if any(own.pair == pair and own.label != label for own in since):
            return self.view(pair, tab) | {"notice": "Not saved: another tab has answered this pair differently."}
        if self.sample is None and label != "unsure":
            others = {other: match for other, match in sure(self._answers).items() if other != pair}
            if Implied(spec, others).verdict(pair) == (label != "match"):
                raise InputError("earlier answers about these records rule that out. Change one of them first")
        self._tabs[len(self.journal.entries)] = tab.name
        self.journal.add(self.purpose, [Answer(*pair, label, (left, right))], tab.reviewer)
        if self._answers.pop(pair, None) is not None:
            self._queue.forget()
        self._answers[pair] = latest(self.journal.entries, self._heard)[pair]
        if self.sample is None and disputed(opinions(self.journal.entries)[pair]):
            return self.view(None, tab) | {"notice": "Someone else says the opposite, so that pair gets a second look."}
        return self.view(None, tab)

    def undo(self, tab: Tab = _ANYONE) -> dict[str, Any]:
        """Take back this tab's last answer and show its pair again."""
        self._follow_run()
        places = self._undoable(tab)
        if places and len(self.journal.entries[places[-1]].answers) > 1:
            raise InputError("the last answers were imported together. Take them back with --undo")
        (answer,) = self.journal.undo(places)
        self.__post_init__()
        return self.view(answer.pair if current(self.records, {answer.pair: answer}) else None, tab)

    @property
    def _heard(self) -> str | None:
        """The purpose whose answers count, if not all do."""
        return self.sample.purpose if self.sample else None

    @property
    def _known(self) -> Known:
        return Known.of(self.records.run.spec, self._answers)

    def _undoable(self, tab: Tab) -> list[int]:
        """The reviewer's entries, from this tab or from an earlier sitting."""
        places = self.journal.given(self.purpose, tab.reviewer)
        return [place for place in places if self._tabs.get(place, tab.name) == tab.name]

    def _follow_run(self) -> None:
        """Take up the new results if the files have been linked again meanwhile."""
        run = Finished.at(self.records.run.folder.uri)
        if run.summary != self.records.run.summary:
            self.records = replace(self.records, run=run)
            self.journal.spec = run.spec
            self.__post_init__()
