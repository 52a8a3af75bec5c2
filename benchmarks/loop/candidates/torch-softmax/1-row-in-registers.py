import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def softmax(x, y, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at, live = tl.program_id(0).to(tl.int64) * cols + col, col < cols
    value = tl.load(x + at, mask=live, other=-float("inf"))
    weight = tl.exp(value - tl.max(value))
    tl.store(y + at, weight * (1 / tl.sum(weight)), mask=live)


class ModelNew(nn.Module):
    def forward(self, x):
        (rows, cols), y = x.shape, torch.empty_like(x)
        softmax[(rows,)](x, y, cols, BLOCK=triton.next_power_of_2(cols), num_warps=8)
        return y
