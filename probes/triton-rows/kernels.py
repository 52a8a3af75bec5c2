# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def softmax_plain(x, y, cols, BLOCK: tl.constexpr):
    # The reference. Its inputs are small, so it needs no maximum.
    start = tl.program_id(0) * cols
    total = tl.zeros([BLOCK], tl.float32)
    for first in range(0, cols, BLOCK):
        col = first + tl.arange(0, BLOCK)
        total += tl.exp(tl.load(x + start + col, mask=col < cols, other=-float("inf")))
    norm = tl.sum(total)
    for first in range(0, cols, BLOCK):
        col = first + tl.arange(0, BLOCK)
        tl.store(y + start + col, tl.exp(tl.load(x + start + col, mask=col < cols)) / norm, mask=col < cols)


@triton.jit
def softmax_row(x, y, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + col
    v = tl.load(x + at, mask=col < cols, other=-float("inf"))
    e = tl.exp(v - tl.max(v))
    tl.store(y + at, e / tl.sum(e), mask=col < cols)


@triton.jit
def softmax_rows(x, y, rows, cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    col = tl.arange(0, BLOCK)[None, :]
    live = (row < rows) & (col < cols)
    v = tl.load(x + row * cols + col, mask=live, other=-float("inf"))
    e = tl.exp(v - tl.max(v, 1, keep_dims=True))
    tl.store(y + row * cols + col, e / tl.sum(e, 1, keep_dims=True), mask=live)


@triton.jit
def sum_plain(x, total, n, BLOCK: tl.constexpr):
    acc = tl.zeros([BLOCK], tl.float64)
    for first in range(0, n, BLOCK):
        i = first + tl.arange(0, BLOCK)
        acc += tl.load(x + i, mask=i < n, other=0.0)
    tl.store(total, tl.sum(acc))


@triton.jit
def sum_by_element(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.atomic_add(total + tl.zeros_like(i), v, sem="relaxed")


@triton.jit
def sum_by_tile(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.atomic_add(total, tl.sum(v), sem="relaxed")


@triton.jit
def distances_plain(x, p, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mine = tl.load(x + i)
    acc = tl.zeros([BLOCK], tl.float64)
    for j in range(n):
        acc += tl.abs(mine - tl.load(p + j))
    tl.store(y + i, acc)


@triton.jit
def distances_sum_inside(x, p, y, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mine = tl.load(x + i)[:, None]
    acc = tl.zeros([ROWS], tl.float32)
    for first in range(0, n, BLOCK):  # n is a multiple of BLOCK
        others = tl.load(p + first + tl.arange(0, BLOCK))[None, :]
        acc += tl.sum(tl.abs(mine - others), 1)
    tl.store(y + i, acc)


@triton.jit
def distances_sum_after(x, p, y, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mine = tl.load(x + i)[:, None]
    acc = tl.zeros([ROWS, BLOCK], tl.float32)
    for first in range(0, n, BLOCK):  # n is a multiple of BLOCK
        others = tl.load(p + first + tl.arange(0, BLOCK))[None, :]
        acc += tl.abs(mine - others)
    tl.store(y + i, tl.sum(acc, 1))
