import torch
from torch import nn

rows, cols = 16384, 4096


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=-1)


def get_inputs():
    return [3 * torch.randn(rows, cols)]


def get_init_inputs():
    return []
