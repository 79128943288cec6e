"""What follows from the pairs whose truth is stated."""

from collections import defaultdict
from collections.abc import Mapping

from arealink.runs.names import Key, Pair, keys_of
from arealink.spec.linkage import Spec


class Implied:
    """Matches join up into people, and a person has one record at most in a source that lists people once.

    Between `left` and `right` a record that may have many partners joins nothing up, since those are not compared.

    Rejections always hold. Matches are taken in order, and one that cannot hold is left out and noted in `clashes`.
    """

    def __init__(self, spec: Spec, stated: Mapping[Pair, bool]) -> None:
        self.spec = spec
        self.stated: dict[Pair, bool] = {pair: match for pair, match in stated.items() if not match}
        self.clashes: dict[Pair, Pair] = {}
        """For each match left out, a stated pair that it contradicts."""
        self._once, self._clustered = spec.once, spec.clustered
        self._held: dict[Key, dict[int, tuple[Key, Pair]]] = defaultdict(dict)
        """For each person, their record in each source that lists people once, and the match that brought it."""
        self._joined: dict[Key, Key] = {}
        self._apart: dict[Key, dict[Key, Pair]] = defaultdict(dict)
        for pair in self.stated if self._clustered else ():
            left, right = keys_of(spec, pair)
            self._apart[left][right] = self._apart[right][left] = pair
        for pair in (pair for pair, match in stated.items() if match):
            if (other := self._against(pair)) is None:
                self._confirm(pair)
            else:
                self.clashes[pair] = other

    def verdict(self, pair: Pair) -> bool | None:
        """Whether the pair is a match, where that is stated or follows."""
        if pair in self.stated:
            return self.stated[pair]
        if self._against(pair) is not None:
            return False
        left, right = map(self._person, keys_of(self.spec, pair))
        return True if left == right else None

    def _against(self, pair: Pair) -> Pair | None:
        keys = keys_of(self.spec, pair)
        people = [self._person(key) for key in keys]
        held = [self._held.get(person, {}) for person in people]
        for key, others in zip(keys, held[::-1], strict=True):
            if others.get(key[0], (key, pair))[0] != key:
                return others[key[0]][1]
        for source in held[0].keys() & held[1].keys() if self._clustered else ():
            if held[0][source][0] != held[1][source][0]:
                return held[0][source][1]
        return self._apart.get(people[0], {}).get(people[1])

    def _confirm(self, pair: Pair) -> None:
        self.stated[pair], keys = True, keys_of(self.spec, pair)
        kept, lost = map(self._person, keys)
        for person in (kept, lost):
            for key in (key for key in keys if self._once[key[0]]):
                self._held[person].setdefault(key[0], (key, pair))
        if self._clustered and kept != lost:
            self._joined[lost] = kept
            self._held[kept] = self._held.pop(lost, {}) | self._held[kept]
            for other, rejected in self._apart.pop(lost, {}).items():
                self._apart[kept][other] = self._apart[other][kept] = rejected

    def _person(self, record: Key) -> Key:
        while (above := self._joined.get(record, record)) != record:
            self._joined[record] = self._joined.get(above, above)
            record = above
        return record
