"""`kbtool check`: judges a candidate as far as that needs no GPU."""

from pathlib import Path
from typing import Annotated

import typer

from kbagent.cli.common import SizeOption, VariantOption, given_sizes
from kbtool.cli.common import ArchOption, JsonOption, print_json, say, show
from kbtool.errors import KbError
from kbtool.files import read_text


def command(
    candidate: Annotated[Path, typer.Argument(help="A .py file with ModelNew and its Triton kernels.")],
    task: Annotated[
        str | None, typer.Option(metavar="TASK", help="Also run it, on the CPU, against this PyTorch task.")
    ] = None,
    size: SizeOption = None,
    variant: VariantOption = None,
    arch: ArchOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a Triton candidate with no GPU. Exits 1 if it is wrong.

    Without --task it is only read. With it, it is run with your rights: through Triton's interpreter at small sizes,
    and compiled for --arch (sm90). Nothing is timed.
    """
    from kbagent.backends.kinds import find_task, read_task
    from kbagent.backends.torch.checking import check

    if not task and (size or variant or arch):
        raise KbError("--size, --variant and --arch are about running the candidate. Add --task TASK.")
    found = read_task(find_task(task), given_sizes(size), variant) if task else None
    checked = check(read_text(candidate), str(candidate), found, arch, say)
    if as_json:
        print_json(checked)
    else:
        show(checked.text)
    raise typer.Exit(int(not checked.passed))
