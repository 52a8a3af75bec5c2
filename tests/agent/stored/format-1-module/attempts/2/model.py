import triton
import triton.language as tl
from torch import nn

BLOCK_M = 128
BLOCK_N = 128
BLOCK_K = 64


@triton.jit
def linear_gelu(x, w, bias, y, m, n, k, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    row = tl.program_id(1) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    col = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    tl.assume(k > 0)
    for first in range(0, k, BLOCK_K):
        at = first + tl.arange(0, BLOCK_K)
        left = tl.load(x + row * k + at[None, :], mask=(row < m) & (at[None, :] < k), other=0.0)
        right = tl.load(w + col * k + at[:, None], mask=(col < n) & (at[:, None] < k), other=0.0)
        total = tl.dot(left, right, total)
    total += tl.load(bias + col, mask=col < n, other=0.0).to(tl.float32)
    # A sigmoid fitted to the normal distribution: GELU to within 3e-5, in far fewer instructions than erf.
    square = tl.minimum(total * total, 50.0)
    total /= 1 + tl.exp2(total * (-2.3010903 + square * (-0.10680397 + square * 0.0010188492)))
    tl.store(y + row * n + col, total, mask=(row < m) & (col < n))


class ModelNew(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, x):
        w, bias = self.linear.weight, self.linear.bias
        (m, k), n = x.shape, w.shape[0]
        y, grid = x.new_empty(m, n), (triton.cdiv(n, BLOCK_N), triton.cdiv(m, BLOCK_M))
        linear_gelu[grid](x, w, bias, y, m, n, k, BLOCK_M, BLOCK_N, BLOCK_K, num_warps=8, num_stages=3)
        return y
