"""How many blocks an SM holds, by the driver's own rules."""

from numbers import Integral
from typing import Literal

from pydantic import BaseModel

from kbtool.errors import KbError
from kbtool.hardware import limits as sm
from kbtool.hardware.arch import arch_number

Limiter = Literal["warps", "blocks", "registers", "shared-memory", "block-size"]


class Occupancy(BaseModel, frozen=True):
    """How many blocks of a kernel fit on an SM, and which resource limits them."""

    arch: str
    blocks_per_sm: int
    """0 means that the kernel cannot launch."""
    warps_per_sm: int
    occupancy: float
    """Resident warps over the SM's most, from 0 to 1."""
    limiter: Limiter
    blocks_allowed: dict[Limiter, int]
    """The blocks that each resource alone would allow."""


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def occupancy(arch: str, block: int, regs: int, smem: int = 0) -> Occupancy:
    """`smem` is a block's static plus dynamic shared memory in bytes, with the opt-in above 48 KB taken as given."""
    for name, value, least in (("block", block, 1), ("regs", regs, 0), ("smem", smem, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise KbError(f"{name} is {value!r}. Give a whole number of at least {least}.")
    number = arch_number(arch)
    limits = sm.limits(number)
    warps = _round_up(block, sm.WARP_THREADS) // sm.WARP_THREADS
    # On a tie the first is named: where warps are at their limit, nothing else is worth trimming.
    allowed: dict[Limiter, int] = {"block-size": 0} if block > sm.MAX_BLOCK_THREADS else {}
    allowed |= {"warps": limits.warps // warps, "blocks": limits.blocks}
    if regs:
        # A warp's registers all come from one quarter of the SM, so each quarter rounds down on its own.
        warp_registers = _round_up(regs * sm.WARP_THREADS, sm.REGISTER_GRANULE)
        quarter_warps = sm.SM_REGISTERS // sm.SM_QUARTERS // warp_registers
        allowed["registers"] = 0 if regs > sm.MAX_THREAD_REGISTERS else quarter_warps * sm.SM_QUARTERS // warps
    if granted_bytes := _round_up(smem + limits.smem_reserved_bytes, limits.smem_granule_bytes):
        allowed["shared-memory"] = limits.smem_bytes // granted_bytes
    limiter = min(allowed, key=allowed.__getitem__)
    blocks = allowed[limiter]
    return Occupancy(
        arch=f"sm{number}",
        blocks_per_sm=blocks,
        warps_per_sm=blocks * warps,
        occupancy=blocks * warps / limits.warps,
        limiter=limiter,
        blocks_allowed=allowed,
    )
