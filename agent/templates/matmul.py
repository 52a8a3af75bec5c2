"""A matrix product with an epilogue. As it stands it computes relu(linear(x)); go through the lines marked TODO."""

import triton
import triton.language as tl
from torch import nn

BLOCK_M = 128
BLOCK_N = 128
BLOCK_K = 32
GROUP = 8


@triton.jit
def linear(
    x, w, bias, y, m, n, k, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP: tl.constexpr
):
    # Programs that run together cover GROUP rows of tiles, so that their operands stay in L2.
    in_group = GROUP * tl.cdiv(n, BLOCK_N)
    top, place = tl.program_id(0) // in_group * GROUP, tl.program_id(0) % in_group
    height = tl.minimum(tl.cdiv(m, BLOCK_M) - top, GROUP)
    row = (top + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]  # TODO: tl.int64 from 2**31 elements
    col = place // height * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    tl.assume(k > 0)  # without it, ptxas may serialize the products of a large tile
    for first in range(0, k, BLOCK_K):
        at = first + tl.arange(0, BLOCK_K)
        left = tl.load(x + row * k + at[None, :], mask=(row < m) & (at[None, :] < k), other=0.0)
        right = tl.load(w + col * k + at[:, None], mask=(col < n) & (at[:, None] < k), other=0.0)
        total = tl.dot(left, right, total, input_precision="ieee")  # TODO: "tf32" if the task allows it
    total += tl.load(bias + col, mask=col < n, other=0.0).to(tl.float32)
    total = tl.maximum(total, 0.0, propagate_nan=tl.PropagateNan.ALL)  # TODO: the epilogue
    tl.store(y + row * n + col, total, mask=(row < m) & (col < n))


class ModelNew(nn.Module):
    def __init__(self, in_features, out_features):  # TODO: Model's arguments, and its weights under the same names
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, x):
        x, w, bias = x.contiguous(), self.linear.weight, self.linear.bias
        (m, k), n = x.shape, w.shape[0]
        y = x.new_empty(m, n)
        grid = (triton.cdiv(m, BLOCK_M) * triton.cdiv(n, BLOCK_N),)
        linear[grid](x, w, bias, y, m, n, k, BLOCK_M, BLOCK_N, BLOCK_K, GROUP, num_warps=8, num_stages=3)
        return y
