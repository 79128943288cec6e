"""Census-scale record linkage: the Fellegi-Sunter model, fitted per area with no training data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from arealink.api.configuration import Configuration, init
    from arealink.api.exporting import export
    from arealink.api.linking import link, stages
    from arealink.api.results import Linkage
    from arealink.api.standing import open, update
    from arealink.errors import InputError

__version__ = "0.1.0"
__all__ = ["Configuration", "InputError", "Linkage", "export", "init", "link", "open", "stages", "update"]
_MODULES = {
    "api.configuration": ("Configuration", "init"),
    "api.exporting": ("export",),
    "api.linking": ("link", "stages"),
    "api.results": ("Linkage",),
    "api.standing": ("open", "update"),
    "errors": ("InputError",),
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that a command or a Spark task loads only what it needs."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"arealink.{module}"), name)
    raise AttributeError(f"module 'arealink' has no attribute {name!r}")
