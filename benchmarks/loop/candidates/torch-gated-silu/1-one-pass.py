import torch
import triton
import triton.language as tl
from torch import nn

BLOCK = 1024


@triton.jit
def gated_silu(x, bias, gate, residual, y, cols, BLOCK: tl.constexpr):
    col = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at, live = tl.program_id(0).to(tl.int64) * cols + col, col < cols
    value = tl.load(x + at, mask=live) + tl.load(bias + col, mask=live)
    value = value * tl.sigmoid(value) * tl.load(gate + at, mask=live) + tl.load(residual + at, mask=live)
    tl.store(y + at, value, mask=live)


class ModelNew(nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.bias = nn.Parameter(torch.randn(cols))

    def forward(self, x, gate, residual):
        (rows, cols), y = x.shape, torch.empty_like(x)
        gated_silu[(rows, triton.cdiv(cols, BLOCK))](x, self.bias, gate, residual, y, cols, BLOCK=BLOCK, num_warps=4)
        return y
