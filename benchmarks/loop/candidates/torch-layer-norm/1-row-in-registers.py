import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def layer_norm(x, weight, bias, y, cols, eps, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at, live = tl.program_id(0).to(tl.int64) * cols + col, col < cols
    value = tl.load(x + at, mask=live, other=0.0)
    centred = tl.where(live, value - tl.sum(value) / cols, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / cols + eps)
    tl.store(y + at, scaled * tl.load(weight + col, mask=live) + tl.load(bias + col, mask=live), mask=live)


class ModelNew(nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.norm = nn.LayerNorm(cols)

    def forward(self, x):
        (rows, cols), y, norm = x.shape, torch.empty_like(x), self.norm
        layer_norm[(rows,)](x, norm.weight, norm.bias, y, cols, norm.eps, triton.next_power_of_2(cols), num_warps=8)
        return y
