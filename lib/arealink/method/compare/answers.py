"""Similarities written in Python, asked once for each distinct pair of values, ahead of the kernel."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.method.arrays import Ints
from arealink.method.compare.encode import BAND_BITS
from arealink.method.compare.layout import Layout
from arealink.method.compare.levels import Answers, answer_key
from arealink.method.tables import take, to_numpy

IN_PYTHON = ("function", "strcmp95")
NO_ANSWERS = Answers(np.zeros(0, np.uint64), np.zeros(0))


@cache
def similarity(name: str | None) -> Callable[[str, str], float]:
    """The function `module:name` or, for None, the Census Bureau's comparator strcmp95."""
    module, _, attribute = (name or "textdistance:strcmp95").partition(":")
    try:
        function: Callable[[str, str], float] = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        remedy = 'Write it as "module:name", and put the module on PYTHONPATH (on Spark, pass it with --py-files)'
        raise InputError(f'cannot load the function "{name}": {error}. {remedy}') from None
    return function


def python_fields(layout: Layout) -> list[int]:
    return [f for f, field in enumerate(layout.fields) if any(t.test in IN_PYTHON for t in field.field.tests)]


def ask(layout: Layout, records: pa.Table, pairs: Iterable[tuple[Ints, Ints]]) -> Answers:
    """Answers for every pair of values in `pairs`, which come as chunks of left rows and right rows."""
    words, fields = to_numpy(records["words"]) >> BAND_BITS, python_fields(layout)
    distinct = {f: np.unique(words[:, f], return_index=True, return_inverse=True)[1:] for f in fields}
    met = {f: [np.zeros(0, np.int64)] for f in fields}
    for left, right in pairs:
        for f, (_, code) in distinct.items():
            met[f].append(np.unique(code[left] * len(words) + code[right]))
    keys, scores = [NO_ANSWERS.keys], [NO_ANSWERS.scores]
    for f, (example, _) in distinct.items():
        left, right = (example[code] for code in np.divmod(np.unique(np.concatenate(met[f])), len(words)))
        open_ = (words[left, f] != words[right, f]) & (words[left, f] != 0) & (words[right, f] != 0)
        left, right, field = left[open_], right[open_], layout.fields[f].field
        a, b = (take(records[f"text_{f}"], rows).to_pylist() for rows in (left, right))
        said = {
            test: _call(layout.names[f], similarity(field.function if test == "function" else None), a, b)
            for test in {level.test for level in field.tests}.intersection(IN_PYTHON)
        }
        for t, level in enumerate(field.tests):
            if level.test in said:
                keys.append(answer_key.py_func(words[left, f], words[right, f], f * 16 + t))  # type: ignore[attr-defined]
                scores.append(said[level.test])
    key = np.concatenate(keys)
    order = np.argsort(key)
    return Answers(key[order], np.concatenate(scores)[order])


def _call(field: str, function: Callable[[str, str], float], a: list[str], b: list[str]) -> np.ndarray:
    try:
        return np.fromiter(map(function, a, b), np.float64, len(a))
    except Exception as error:  # its own message may quote a name
        cause = f"the function of fields.{field} raised {type(error).__name__}"
        raise InputError(f"{cause}. It must take two strings and return a number") from None
