import torch
from torch import nn

tokens, vocabulary = 4096, 32000


class Model(nn.Module):
    def forward(self, logits, targets):
        return nn.functional.cross_entropy(logits, targets)


def get_inputs():
    return [3 * torch.randn(tokens, vocabulary), torch.randint(vocabulary, (tokens,))]


def get_init_inputs():
    return []
