"""`kbtool occupancy`: works out how many blocks fit on an SM."""

from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, print_json, print_table, show
from kbtool.hardware.limits import DEFAULT_SMEM_BYTES
from kbtool.hardware.occupancy import occupancy
from kbtool.wording import counted


def command(
    arch: Annotated[str, typer.Option(help="An architecture or card: sm90, 9.0, hopper, H200.")],
    block: Annotated[int, typer.Option(help="Threads a block.")],
    regs: Annotated[int, typer.Option(help="Registers a thread, as ptxas -v reports them.")],
    smem: Annotated[int, typer.Option(help="Static plus dynamic shared memory a block, in bytes.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Work out how many blocks an SM holds, and what limits them."""
    result = occupancy(arch, block, regs, smem)
    if as_json:
        print_json(result)
        return
    if result.blocks_per_sm:
        resident = f"{counted(result.blocks_per_sm, 'block')} ({counted(result.warps_per_sm, 'warp')}) an SM"
        show(f"{result.arch}: {resident}, occupancy {100 * result.occupancy:.4g}%, limited by {result.limiter}")
    else:
        show(f"{result.arch}: cannot launch, limited by {result.limiter}")
    print_table([("resource", "blocks allowed"), *((k, str(v)) for k, v in result.blocks_allowed.items())], indent="  ")
    if result.blocks_per_sm and smem > DEFAULT_SMEM_BYTES:
        show("More than 48 KB must be dynamic, with cudaFuncAttributeMaxDynamicSharedMemorySize set.")
