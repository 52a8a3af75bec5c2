"""A reduction over the last axis. As it stands it sums the squares; go through the lines marked TODO."""

import triton
import triton.language as tl
from torch import nn

BLOCK = 1024


@triton.jit
def reduce_rows(x, y, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    # One partial result a lane, so that the lanes meet once, after the loop.
    partial = tl.zeros([BLOCK], tl.float32)
    for first in range(0, cols, BLOCK):
        col = first + tl.arange(0, BLOCK)
        # TODO: `other` must not change the result: 0 for a sum, -inf for a maximum
        value = tl.load(x + row * cols + col, mask=col < cols, other=0.0).to(tl.float32)
        partial += value * value  # TODO: what is reduced
    tl.store(y + row, tl.sum(partial))  # TODO: for a softmax or a norm, pass over the row again and write it


class ModelNew(nn.Module):
    def __init__(self):  # TODO: Model's arguments, and its weights under the same names
        super().__init__()

    def forward(self, x):
        x = x.contiguous()
        y = x.new_empty(x.shape[:-1])
        reduce_rows[(y.numel(),)](x, y, x.shape[-1], BLOCK=BLOCK, num_warps=4)
        return y
