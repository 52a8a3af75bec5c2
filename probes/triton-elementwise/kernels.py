# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def add(x, r, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(y + i, tl.load(x + i, mask=live) + tl.load(r + i, mask=live), mask=live)


@triton.jit
def scale(x, y, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(y + i, tl.load(x + i, mask=live) * factor, mask=live)


@triton.jit
def relu(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(y + i, tl.maximum(tl.load(x + i, mask=live), 0.0), mask=live)


@triton.jit
def scale_relu_add(x, r, y, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    v = tl.maximum(tl.load(x + i, mask=live) * factor, 0.0)
    tl.store(y + i, v + tl.load(r + i, mask=live), mask=live)


@triton.jit
def weigh_down_columns(x, w, y, rows, cols, BLOCK: tl.constexpr):
    row = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    col = tl.program_id(0)
    live = row < rows
    v = tl.load(x + row * cols + col, mask=live)
    v *= tl.load(w + col)
    tl.store(y + row * cols + col, v, mask=live)


@triton.jit
def weigh_along_rows(x, w, y, rows, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = col < cols
    v = tl.load(x + row * cols + col, mask=live)
    v *= tl.load(w + col, mask=live)
    tl.store(y + row * cols + col, v, mask=live)


@triton.jit
def swish_promoted(x, beta, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n).to(tl.float32)
    b = tl.load(beta)  # a float64 tensor
    v = v / (1 + tl.exp(-b * v))
    tl.store(y + i, v.to(tl.float32), mask=i < n)


@triton.jit
def swish(x, beta, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n).to(tl.float32)
    b = tl.load(beta).to(tl.float32)
    v = v / (1 + tl.exp(-b * v))
    tl.store(y + i, v.to(tl.float32), mask=i < n)
