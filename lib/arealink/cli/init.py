"""`arealink init`"""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class YesOrNo(StrEnum):
    yes = "yes"
    no = "no"


def command(
    files: Annotated[
        list[str],
        typer.Argument(help="Files, or folders of them: one to deduplicate, or several to link."),
    ],
    out: Annotated[Path, typer.Option(help="The configuration to write. It must not exist.")],
    encoding: Annotated[
        list[str] | None, typer.Option(help="Of text that is not UTF-8. Give it for each file if they differ.")
    ] = None,
    sheet: Annotated[
        list[str] | None, typer.Option(help="Of a workbook that has several. Give it for each file if they differ.")
    ] = None,
    header: Annotated[
        list[YesOrNo] | None,
        typer.Option(help="Whether a CSV file's first row names its columns. Give it for each file if they differ."),
    ] = None,
) -> None:
    """Propose a configuration from the names and contents of the files' columns."""
    from arealink.errors import InputError
    from arealink.propose.proposal import propose
    from arealink.propose.wording import as_toml, describe

    if os.path.lexists(out):
        raise InputError(f"{out} exists, and is left as it is. Give --out a new name")
    headers = [answer == YesOrNo.yes for answer in header or ()]
    proposal = propose(files, encoding or ["utf-8"], headers or [None], sheet or [None])
    text = as_toml(proposal, out.parent).encode()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}. Give --out another name") from None
    print(describe(proposal))
    print(f"\nWrote {out}. Check the guesses, then run: arealink link {shlex.quote(str(out))} --out run")
