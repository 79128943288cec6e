"""Census-scale record linkage: the Fellegi-Sunter model, fitted per area with no training data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from arealink.api import Linkage, export, link, open, stages, update
    from arealink.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "Linkage", "export", "link", "open", "stages", "update"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that a command or a Spark task loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'arealink' has no attribute {name!r}")
    return getattr(import_module("arealink.errors" if name == "InputError" else "arealink.api"), name)
