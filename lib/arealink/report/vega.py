"""Vega, Vega-Lite and Vega-Embed as one script, from vl-convert, which holds them and needs no network."""

import os
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from arealink.files.storage import Folder


def cache_folder() -> Path | None:
    """Where numba keeps our compiled loops too: beside the code, or else among the user's caches."""
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (Path(__file__).parent / "__pycache__", Path(user) / "arealink"):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def script() -> str:
    """Fit to stand inside a script element. Bundling takes seconds, so an installation does it once."""
    folder, name = cache_folder(), f"vega-{version('vl-convert-python')}.js"
    if folder is not None and (folder / name).exists():
        return (folder / name).read_text("utf-8")
    from vl_convert import javascript_bundle

    text = re.sub(r"<(?=/script|!--)", r"\\x3C", javascript_bundle(), flags=re.IGNORECASE)  # type: ignore[call-arg]
    if folder is not None:
        Folder.at(folder).write_bytes(name, text.encode())
    return text
