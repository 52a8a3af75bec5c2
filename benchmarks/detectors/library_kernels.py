"""Launches PyTorch's, cuBLAS's and cuDNN's own kernels once each, for `collect.py` to profile."""

import torch
from torch.nn import functional


def main() -> None:
    def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(*shape, device="cuda", dtype=dtype)

    x, h, square = random(16384, 4096), random(16384, 4096, dtype=torch.bfloat16), random(4096, 4096)
    y, heads, weight = x.clone(), random(4, 16, 4096, 128, dtype=torch.bfloat16), random(4096)
    half, double, skinny = square.half(), square.double(), random(16, 4096, dtype=torch.bfloat16)
    rows = torch.randint(16384, (16384,), device="cuda")
    eighth, one = h.to(torch.float8_e4m3fn), torch.ones((), device="cuda")
    jobs = [
        lambda: x * y,
        lambda: h + 1,
        lambda: functional.relu(x),
        lambda: functional.gelu(x),
        lambda: x.sum(),
        lambda: x.sum(1),
        lambda: functional.softmax(x, 1),
        lambda: functional.layer_norm(x, [4096], weight, weight),
        lambda: functional.embedding(rows, x),
        lambda: x @ weight,
        lambda: square @ square,
        lambda: half @ half,
        lambda: double @ double,
        lambda: skinny @ h.T,
        lambda: functional.scaled_dot_product_attention(heads, heads, heads),
        lambda: y.view(-1).cumsum(0),
        lambda: h[:8192] @ h[8192:].T,
        lambda: h @ h[:4096].T,
        lambda: h[:128] @ h.T,
        lambda: h[:1000, :3072] @ h[:3072, :3000],
        lambda: torch.bmm(heads[0, :, :2048], heads[1, :, :2048].mT),
        lambda: torch._scaled_mm(eighth, eighth[:4096].T, one, one, out_dtype=torch.bfloat16),
        lambda: functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True),
        lambda: functional.rms_norm(h, [4096], h[0]),
        lambda: functional.silu(h),
        lambda: functional.softmax(h.view(-1, 1024), 1),
        lambda: x.sum(0),
        lambda: x.to(torch.bfloat16),
    ]
    for job in jobs:
        job()
    torch.cuda.synchronize()
    with torch.cuda.profiler.profile():
        for job in jobs:
            job()
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()
