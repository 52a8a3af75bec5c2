from pathlib import Path
from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, print_json, show
from kbtool.cli.new import app


@app.command()
def task(
    file: Annotated[Path, typer.Argument(help="A .cu file. It may hold host code, and is only read.")],
    kernel: Annotated[str | None, typer.Option(metavar="NAME", help="Which kernel, if there are several.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Default: KERNEL-task, here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Draft an optimization task from a kernel's signature. Needs no GPU."""
    from kbagent.drafting import draft_task

    drafted = draft_task(file, kernel, out)
    if as_json:
        print_json(drafted)
    else:
        show(drafted.text)
