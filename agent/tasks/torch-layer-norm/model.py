import torch
from torch import nn

rows, cols = 16384, 4096


class Model(nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.norm = nn.LayerNorm(cols)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [torch.randn(rows, cols) + 1]


def get_init_inputs():
    return [cols]
