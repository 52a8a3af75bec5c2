# Both kernels compute c = gelu(a @ w.T): a is m by k, w is n by k, and tiles divide all three.
# ruff: noqa: ANN001, ANN201
import triton
import triton.language as tl


@triton.jit
def product(a, w, row, col, k):
    acc = tl.zeros([128, 128], tl.float32)
    tl.assume(k > 0)
    for first in range(0, k, 64):
        at = first + tl.arange(0, 64)
        acc = tl.dot(tl.load(a + row * k + at[None, :]), tl.load(w + col * k + at[:, None]), acc)
    return acc


@triton.jit
def gelu_by_erf(a, w, c, n, k):
    row = tl.program_id(1) * 128 + tl.arange(0, 128)[:, None]
    col = tl.program_id(0) * 128 + tl.arange(0, 128)[None, :]
    x = product(a, w, row, col, k)
    tl.store(c + row * n + col, x * (0.5 + 0.5 * tl.erf(x * 0.70710678)))


@triton.jit
def gelu_by_sigmoid(a, w, c, n, k):
    row = tl.program_id(1) * 128 + tl.arange(0, 128)[:, None]
    col = tl.program_id(0) * 128 + tl.arange(0, 128)[None, :]
    x = product(a, w, row, col, k)
    square = tl.minimum(x * x, 50.0)  # beyond this, the fitted polynomial would turn back
    tl.store(c + row * n + col, x / (1 + tl.exp2(x * (-2.3010903 + square * (-0.10680397 + square * 0.0010188492)))))
