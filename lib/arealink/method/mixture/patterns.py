"""The estimator's input: a table of patterns with counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arealink.errors import InputError
from arealink.method.arrays import Flags, Floats, Ints

MISSING = 255


@dataclass(frozen=True, eq=False)
class Patterns:
    """Rows of categorical levels. The log-likelihood is sum of count * log sum_c share_c p_c(row) exp(offset).

    levels: uint8 [rows, fields], or a scipy CSR matrix whose absent entries are level 0. MISSING is summed out.
    counts: [rows].
    sizes: the number of levels of each field.
    classes: [rows, slots], the classes that a row may belong to, padded with -1. None allows every class.
    offsets: [rows, slots], a fixed term in each slot's log joint.
    labelled: [rows], the rows weighted by lambda and not by 1 - lambda.
    group: [rows], sorted. Each group is fitted by itself.
    bag: there is one field, of any size, and `levels` is a CSR matrix of how often each row draws each of its levels.
    """

    levels: Any
    counts: Floats
    sizes: tuple[int, ...]
    classes: Ints | None = None
    offsets: Floats | None = None
    labelled: Flags | None = None
    group: Ints | None = None
    bag: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(int(size) for size in self.sizes))
        types = {"counts": float, "classes": np.int16, "offsets": float, "labelled": bool, "group": np.int32}
        for name, dtype in types.items():
            if (value := getattr(self, name)) is not None:
                array = np.require(value, dtype, ["C", "W"])
                if array.ndim != (2 if name in ("classes", "offsets") else 1) or len(array) != np.shape(self.levels)[0]:
                    raise InputError(f"{name} has shape {array.shape}. Give it one row for each row of levels.")
                object.__setattr__(self, name, array)
        object.__setattr__(self, "levels", self._checked_bags() if self.bag else self._checked_levels())
        if not (np.isfinite(self.counts) & (self.counts >= 0)).all():
            raise InputError("Counts of patterns must be finite and not negative.")
        if self.group is not None and (np.diff(self.group, prepend=0) < 0).any():
            raise InputError("Groups must be numbered from 0, and the rows sorted by group.")
        self._check_slots()

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def sparse(self) -> bool:
        return hasattr(self.levels, "tocsr")

    def take(self, rows: Ints) -> "Patterns":
        """These rows, as one group."""
        arrays = {name: getattr(self, name) for name in ("levels", "counts", "classes", "offsets", "labelled")}
        taken = {name: array[rows] for name, array in arrays.items() if array is not None}
        return Patterns(sizes=self.sizes, bag=self.bag, **taken)

    def group_starts(self, groups: int) -> Ints:
        """The first row of each group, then the number of rows."""
        if self.group is None:
            return np.array([0] + [len(self)] * groups)
        return np.searchsorted(self.group, np.arange(groups + 1))

    def slots(self, classes: int) -> Ints:
        """The class of each slot, [rows, slots]."""
        if self.classes is None:
            slots: Ints = np.tile(np.arange(classes, dtype=np.int16), (len(self), 1))
        else:
            slots = self.classes
        if slots.max(initial=0) >= classes:
            raise InputError(f"A row names class {slots.max()}, but the mixture has classes 0 to {classes - 1}.")
        if self.offsets is not None and self.offsets.shape != slots.shape:
            raise InputError(f"offsets has shape {self.offsets.shape}. Give one for each slot: {slots.shape}.")
        return slots

    def _checked_bags(self) -> Any:
        if not self.sparse or self.sizes != self.levels.shape[1:] or not self.sizes[0]:
            raise InputError("Give bags as a sparse matrix with a column for each level of their one field.")
        counts = self.levels.tocsr()
        if not ((counts.data >= 0) & (counts.data % 1 == 0)).all():
            raise InputError("A bag holds each level a whole number of times. Give counts, not weights.")
        return counts.astype(np.int64, copy=False)

    def _checked_levels(self) -> Any:
        sizes = np.array(self.sizes)
        if not len(sizes) or sizes.min() < 1 or sizes.max() > MISSING:
            raise InputError(f"Give at least one field, each with 1 to {MISSING} levels.")
        levels: Any = self.levels.tocsr() if self.sparse else np.asarray(self.levels)
        if levels.ndim != 2 or levels.shape[1] != len(sizes):
            raise InputError(f"levels has shape {levels.shape}. Give one column for each of the {len(sizes)} fields.")
        if self.sparse and not levels.has_canonical_format:
            levels = levels.copy()
            levels.sum_duplicates()
        values, limits = (levels.data, sizes[levels.indices]) if self.sparse else (levels, sizes)
        with np.errstate(invalid="ignore"):
            small = np.require(values, np.uint8, ["C", "W"])
        wrong = (small != values) | ((small >= limits.astype(np.uint8)) & (small != MISSING))
        if wrong.any():
            field = levels.indices[wrong][0] if self.sparse else np.nonzero(wrong)[1][0]
            raise InputError(f"Field {field} has a level outside 0 to {sizes[field] - 1}. Use {MISSING} for missing.")
        return levels if self.sparse else small

    def _check_slots(self) -> None:
        possible = None if self.classes is None else self.classes >= 0
        if self.offsets is not None:
            if possible is not None:
                self.slots(np.iinfo(np.int16).max)
            if not (self.offsets < np.inf).all():
                raise InputError("Offsets must be finite, or -inf to rule a slot out.")
            possible = (self.offsets > -np.inf) & (True if possible is None else possible)
        if possible is not None and not possible.any(axis=1).all():
            raise InputError("A row is allowed no class. Give every row at least one.")
