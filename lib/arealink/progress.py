"""What a user sees while a job runs: bars in a terminal, plain log lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("arealink")
NOTICED = 1.0
"""A step that takes fewer seconds is logged only at the level DEBUG."""
_bars: ContextVar[Any] = ContextVar("bars", default=None)


@contextmanager
def bars() -> Iterator[None]:
    """Draw a bar for each step tracked within."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    with Progress("{task.description}", BarColumn(), TimeElapsedColumn(), console=Console(stderr=True)) as display:
        token = _bars.set(display)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def track(label: str, tasks: int | None = None, *, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Show one step, unless `quiet`. Call what it yields as each of its `tasks` ends."""
    display = _bars.get()
    if quiet or display is None:
        start = time.perf_counter()
        yield lambda: None
        seconds = time.perf_counter() - start
        log.log(logging.DEBUG if quiet or seconds < NOTICED else logging.INFO, "%s: %.1f s", label, seconds)
        return
    bar = display.add_task(label, total=tasks)
    yield lambda: display.advance(bar)
    display.update(bar, total=1, completed=1)
