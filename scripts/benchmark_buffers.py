"""Our conversions between Arrow and NumPy, which build buffers by hand, against pyarrow's own.

python scripts/benchmark_buffers.py
"""

import subprocess
import sys
import timeit

SETUP = """
import numpy as np, pyarrow as pa
from arealink.method.tables import texts, to_arrow, to_numpy
numbers = np.random.default_rng(0).permutation(400_000)
missing, names = numbers % 10 == 0, ["exact", "typo", None] * 5
gappy = to_arrow(numbers, missing)
blob = pa.py_buffer(np.ones(8 << 20, np.uint8))
ends = pa.py_buffer(np.array([0, blob.size], np.int32))
"""
CASES = {
    "Numbers to Arrow": ("to_arrow(numbers)", "pa.array(numbers)"),
    "The same, with nulls": ("to_arrow(numbers, missing)", "pa.array(numbers, mask=missing)"),
    "Flags to Arrow": ("to_arrow(missing)", "pa.array(missing)"),
    "Numbers with nulls to NumPy": ("to_numpy(gappy)", "gappy.fill_null(0).to_numpy()"),
    "A few texts to Arrow": ("texts(names)", "pa.array(names)"),
    "8 MB as one cell": ("pa.Array.from_buffers(pa.binary(), 1, [None, ends, blob])", "pa.array([memoryview(blob)])"),
}


def first_and_later(statement: str) -> str:
    """The milliseconds of the first call in a new process, and of the quickest of many."""
    once = f"import timeit; print(timeit.timeit({statement!r}, {SETUP!r}, number=1))"
    first = min(float(subprocess.check_output([sys.executable, "-c", once])) for _ in range(3))
    return f"{1e3 * first:.2f} | {1e3 * min(timeit.repeat(statement, SETUP, number=10)) / 10:.3f}"


if __name__ == "__main__":
    print("| Milliseconds | Ours: first call | Later | pyarrow's: first call | Later |\n|---|---|---|---|---|")
    for name, statements in CASES.items():
        print(f"| {name} | {' | '.join(map(first_and_later, statements))} |", flush=True)
