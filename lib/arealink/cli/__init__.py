"""The command line. Each command is a module of this package."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from arealink import __version__
from arealink.errors import InputError, limit_reached
from arealink.progress import log

COMMANDS = (
    "demo",
    "init",
    "blocks",
    "link",
    "update",
    "search",
    "export",
    "explain",
    "review",
    "audit",
    "simulate",
    "evaluate",
    "report",
    "text",
    "rescore",
)


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 done, 2 a fault in the input or a limit of the machine, 1 a fault of ours."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the engines use every core, and idle BLAS threads spin
    # Spark is given only Arrow tables, and says this at several steps.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    arguments = list(sys.argv[1:] if argv is None else argv)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s arealink: %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        _app(arguments)(arguments, prog_name="arealink")
    except Exception as error:
        if (message := str(error) if isinstance(error, InputError) else limit_reached(error)) is None:
            raise
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        gc.freeze()  # or Python would comb through all of numba before it exits


def _show_version(asked: bool) -> None:
    if asked:
        print(f"arealink {__version__}")
        raise typer.Exit


def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Census-scale record linkage, with no training data."""


def _app(arguments: list[str]) -> typer.Typer:
    """With only the command that the arguments name, if they name one."""
    # Rich tracebacks would print local variables, which hold personal data.
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_program)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        module = import_module(f"arealink.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app
