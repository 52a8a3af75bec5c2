"""As public tasks often are: positive inputs, small outputs under a large atol, and weights that start as ones."""

import torch
from torch import nn

rows, cols = 2048, 1024


class Model(nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(cols))

    def forward(self, x):
        return torch.relu(x * self.weight)


def get_inputs():
    return [torch.rand(rows, cols) / 1000]


def get_init_inputs():
    return [cols]
