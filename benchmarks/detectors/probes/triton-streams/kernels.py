# Kernels that read and write each element about once.
# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def gate(x, g, y, n, BLOCK: tl.constexpr):
    for first in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = first + tl.arange(0, BLOCK)
        value = tl.load(x + at, mask=at < n).to(tl.float32)
        tl.store(y + at, value * tl.sigmoid(tl.load(g + at, mask=at < n).to(tl.float32)), mask=at < n)


@triton.jit
def norm_in_passes(x, y, cols, BLOCK: tl.constexpr):
    start = tl.program_id(0) * cols
    sums = tl.zeros([BLOCK], tl.float32)
    for first in range(0, cols, BLOCK):
        sums += tl.load(x + start + first + tl.arange(0, BLOCK)).to(tl.float32)
    mean = tl.sum(sums) / cols
    squares = tl.zeros([BLOCK], tl.float32)
    for first in range(0, cols, BLOCK):
        centred = tl.load(x + start + first + tl.arange(0, BLOCK)).to(tl.float32) - mean
        squares += centred * centred
    scale = tl.rsqrt(tl.sum(squares) / cols + 1e-5)
    for first in range(0, cols, BLOCK):
        at = start + first + tl.arange(0, BLOCK)
        tl.store(y + at, (tl.load(x + at).to(tl.float32) - mean) * scale)


@triton.jit
def norm(x, y, cols, COLS: tl.constexpr, ROWS: tl.constexpr = 1):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * cols + tl.arange(0, COLS)[None, :]
    values = tl.load(x + at).to(tl.float32)
    centred = values - tl.sum(values, 1, keep_dims=True) / cols
    tl.store(y + at, centred * tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / cols + 1e-5))


@triton.jit
def column_sums(x, sums, cols, ROWS: tl.constexpr, COLS: tl.constexpr, REDUCED: tl.constexpr):
    col = tl.program_id(0) * COLS + tl.arange(0, COLS)
    values = tl.load(x + (tl.program_id(1) * ROWS + tl.arange(0, ROWS))[:, None] * cols + col[None, :])
    if REDUCED:
        tl.atomic_add(sums + col, tl.sum(values, 0), sem="relaxed")
    else:
        tl.atomic_add(sums + col[None, :] + tl.zeros([ROWS, COLS], tl.int32), values, sem="relaxed")


@triton.jit
def transpose(x, y, side, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    col = tl.program_id(0) * COLS + tl.arange(0, COLS)[None, :]
    tl.store(y + col * side + row, tl.load(x + row * side + col))


@triton.jit
def scale_segments(x, y, short, long, PIECES: tl.constexpr):
    # Of each 512 segments, the last is long.
    segment = tl.program_id(0)
    start = segment * short + segment // 512 * (long - short)
    length = tl.where(segment % 512 == 511, long, short)
    for first in range(tl.program_id(1) * 2048, length, PIECES * 2048):
        at = start + first + tl.arange(0, 2048)
        tl.store(y + at, 2 * tl.load(x + at))
