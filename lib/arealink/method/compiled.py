"""The decorators that compile a loop with numba, free of the GIL and cached on disk."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile `function` on its first call. It may call compiled functions of its own folder."""
    # numba misses edits to a callee in another file, so the cache entry is named after the whole folder.
    function.__qualname__ += _folder_stamp(Path(function.__code__.co_filename).parent)
    try:
        return cast(F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # no cache folder is writable, or the package is in a zip
        return cast(F, numba.njit(function, nogil=True, error_model="numpy"))


def inner(function: F) -> F:
    """Compile a loop that allocates nothing and that only compiled code calls.

    Without reference counts, passing it arrays costs no atomic operation.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(function, error_model="numpy", **options))


@cache
def _folder_stamp(folder: Path) -> str:
    return f"_{zlib.crc32(b''.join(path.read_bytes() for path in sorted(folder.glob('*.py')))):08x}"
