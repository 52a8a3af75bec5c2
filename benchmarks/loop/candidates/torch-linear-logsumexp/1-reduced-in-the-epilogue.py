import torch
import triton
import triton.language as tl
from torch import nn

BLOCK_M = 128
BLOCK_N = 128
BLOCK_K = 64


@triton.jit
def tile_sums(x, w, bias, parts, m, n, k, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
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
    total = tl.where(col < n, total, -float("inf"))
    top = tl.clamp(tl.max(total, 1, keep_dims=True), -3.0e38, 3.0e38)  # finite, so that inf - inf is never taken
    part = top + tl.log(tl.sum(tl.exp(total - top), 1, keep_dims=True))
    tl.store(parts + row * tl.num_programs(0) + tl.program_id(0), part, mask=row < m)


@triton.jit
def join(parts, y, m, tiles, ROWS: tl.constexpr, TILES: tl.constexpr):
    row, tile = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, TILES)[None, :]
    part = tl.load(parts + row * tiles + tile, mask=(row < m) & (tile < tiles), other=-float("inf"))
    top = tl.clamp(tl.max(part, 1, keep_dims=True), -3.0e38, 3.0e38)
    tl.store(y + row, top + tl.log(tl.sum(tl.exp(part - top), 1, keep_dims=True)), mask=row < m)


class ModelNew(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, x):
        w, bias = self.linear.weight, self.linear.bias
        (m, k), n = x.shape, w.shape[0]
        tiles = triton.cdiv(n, BLOCK_N)
        parts, y = x.new_empty(m, tiles, dtype=torch.float32), x.new_empty(m)
        grid = (tiles, triton.cdiv(m, BLOCK_M))
        tile_sums[grid](x, w, bias, parts, m, n, k, BLOCK_M, BLOCK_N, BLOCK_K, num_warps=8, num_stages=3)
        join[(triton.cdiv(m, 16),)](parts, y, m, tiles, ROWS=16, TILES=triton.next_power_of_2(tiles))
        return y
