# Every kernel computes c = a @ w.T, as a linear layer does: a is m by k, w is n by k, and tiles divide m and n.
# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def linear_plain(a, w, c, n, k, TILE: tl.constexpr):
    # The reference: float64, and no tl.dot.
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    col = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    acc = tl.zeros([TILE, TILE], tl.float64)
    for at in range(k):
        acc += tl.load(a + row * k + at).to(tl.float64) * tl.load(w + col * k + at).to(tl.float64)
    tl.store(c + row * n + col, acc.to(tl.float32))


@triton.jit
def linear(a, w, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr = None):
    row = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    col = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros([BM, BN], tl.float32)
    tl.assume(k > 0)  # or ptxas serializes the wgmma instructions of the largest tile
    for first in range(0, k, BK):
        at = first + tl.arange(0, BK)
        left = tl.load(a + row * k + at[None, :], mask=at[None, :] < k, other=0.0)
        right = tl.load(w + col * k + at[:, None], mask=at[:, None] < k, other=0.0)
        acc = tl.dot(left, right, acc, input_precision=PRECISION)
    tl.store(c + row * n + col, acc)


@triton.jit
def linear_by_8(a, w, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr = None):
    k = k // 8 * 8  # unchanged, but now provably a multiple of 8
    row = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    col = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros([BM, BN], tl.float32)
    tl.assume(k > 0)  # or ptxas serializes the wgmma instructions of the largest tile
    for first in range(0, k, BK):
        at = first + tl.arange(0, BK)
        left = tl.load(a + row * k + at[None, :], mask=at[None, :] < k, other=0.0)
        right = tl.load(w + col * k + at[:, None], mask=at[:, None] < k, other=0.0)
        acc = tl.dot(left, right, acc, input_precision=PRECISION)
    tl.store(c + row * n + col, acc)
