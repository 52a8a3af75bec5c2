import torch
from torch import nn

tokens, in_features, out_features = 8192, 1024, 8192


class Model(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, x):
        return torch.logsumexp(self.linear(x), dim=-1)


def get_inputs():
    return [4 * torch.randn(tokens, in_features)]


def get_init_inputs():
    return [in_features, out_features]
