import triton
import triton.language as tl
from torch import nn

BLOCK = 4096


@triton.jit
def row_losses(logits, targets, losses, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    logits += row.to(tl.int64) * cols
    top = tl.full([], -3.0e38, tl.float32)  # finite, so that a chunk of -inf gives no NaN
    total = tl.zeros([BLOCK], tl.float32)
    for first in range(0, cols, BLOCK):
        col = first + tl.arange(0, BLOCK)
        value = tl.load(logits + col, mask=col < cols, other=-float("inf"))
        higher = tl.maximum(top, tl.max(value))
        total = total * tl.exp(top - higher) + tl.exp(value - higher)
        top = higher
    tl.store(losses + row, top - tl.load(logits + tl.load(targets + row)) + tl.log(tl.sum(total)))


@triton.jit
def mean(losses, result, rows, ROWS: tl.constexpr):
    row = tl.arange(0, ROWS)
    tl.store(result, tl.sum(tl.load(losses + row, mask=row < rows, other=0.0)) / rows)


class ModelNew(nn.Module):
    def forward(self, logits, targets):
        rows, cols = logits.shape
        losses, result = logits.new_empty(rows), logits.new_empty(())
        row_losses[(rows,)](logits, targets, losses, cols, BLOCK=BLOCK, num_warps=8)
        mean[(1,)](losses, result, rows, ROWS=triton.next_power_of_2(rows), num_warps=8)
        return result
