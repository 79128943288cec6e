"""A quicker start for the commands that someone waits on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Spare the garbage collector what is made within. Loading numba makes many objects, and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(100_000)  # as much again is made when the first compiled loop is loaded
        gc.enable()
