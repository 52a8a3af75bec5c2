import torch
from torch import nn

rows, cols = 8192, 4096


class Model(nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.bias = nn.Parameter(torch.randn(cols))

    def forward(self, x, gate, residual):
        return nn.functional.silu(x + self.bias) * gate + residual


def get_inputs():
    return [torch.randn(rows, cols) for _ in range(3)]


def get_init_inputs():
    return [cols]
