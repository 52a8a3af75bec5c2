"""An elementwise kernel. As it stands it computes x * sigmoid(x); go through the lines marked TODO."""

import torch
import triton
import triton.language as tl
from torch import nn

BLOCK = 1024


@triton.jit
def elementwise(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    live = at < n
    value = tl.load(x + at, mask=live).to(tl.float32)
    value = value * tl.sigmoid(value)  # TODO: the whole chain, so that memory is passed once
    tl.store(y + at, value, mask=live)


class ModelNew(nn.Module):
    def __init__(self):  # TODO: Model's arguments, and its weights under the same names
        super().__init__()

    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        elementwise[(triton.cdiv(x.numel(), BLOCK),)](x, y, x.numel(), BLOCK=BLOCK, num_warps=4)
        return y
