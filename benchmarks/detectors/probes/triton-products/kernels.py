# Products c = a @ b with both operands row-major, and attention with heads of 128.
# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def product(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr = 64,
    GROUP: tl.constexpr = 8,
    SPLITS: tl.constexpr = 1,
    PRECISION: tl.constexpr = None,
):
    tile, per_group = tl.program_id(0), GROUP * tl.cdiv(n, BN)
    first = tile // per_group * GROUP
    height = min(tl.cdiv(m, BM) - first, GROUP)
    row = (first + tile % per_group % height) * BM + tl.arange(0, BM)[:, None]
    col = tile % per_group // height * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros([BM, BN], tl.float32)
    tl.assume(k > 0)
    for step in range(tl.cdiv(k, BK * SPLITS)):
        at = (step * SPLITS + tl.program_id(1)) * BK + tl.arange(0, BK)
        left = tl.load(a + row * k + at[None, :], mask=(row < m) & (at[None, :] < k), other=0.0)
        right = tl.load(b + at[:, None] * n + col, mask=(col < n) & (at[:, None] < k), other=0.0)
        acc = tl.dot(left, right, acc, input_precision=PRECISION)
    if SPLITS == 1:
        tl.store(c + row * n + col, acc, mask=(row < m) & (col < n))
    else:
        tl.atomic_add(c + row * n + col, acc, mask=(row < m) & (col < n), sem="relaxed")


@triton.jit
def attend(q, k, v, out, length, BM: tl.constexpr, BN: tl.constexpr):
    head, dim = tl.program_id(1) * length * 128, tl.arange(0, 128)
    place = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * 128 + dim[None, :]
    query = tl.load(q + place)
    top = tl.full([BM], -float("inf"), tl.float32)
    total = tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, 128], tl.float32)
    for first in range(0, length, BN):
        at = head + (first + tl.arange(0, BN))[:, None] * 128 + dim[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + at))) * 0.1275
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2(scores - new_top[:, None])
        shrink = tl.exp2(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        acc = tl.dot(weights.to(query.dtype), tl.load(v + at), acc * shrink[:, None])
        top = new_top
    tl.store(out + place, acc / total[:, None])
