"""PyTorch layers that several families use."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Mlp(nn.Module):
    def __init__(self, sizes: list[int], activation: str) -> None:
        super().__init__()
        self.activation = F.silu if activation == "silu" else getattr(torch, activation)
        for i, (a, b) in enumerate(itertools.pairwise(sizes), 1):
            self.add_module(f"fc{i}", nn.Linear(a, b))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.children()
        for layer in hidden:
            x = self.activation(layer(x))
        return last(x)


class ConvNorm(nn.Sequential):
    """A Conv2d of these arguments, then batch normalisation."""

    def __init__(self, *arguments: object, groups: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(*arguments, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(self.conv.out_channels)


class Block(nn.Module):
    """A pre-norm transformer block. If `joined`, one layer gives the queries, keys and values."""

    def __init__(self, d: int, heads: int, causal: bool = True, bias: bool = True, joined: bool = True) -> None:
        super().__init__()
        self.heads, self.causal, self.joined = heads, causal, joined
        self.norm1, self.norm2 = nn.LayerNorm(d, bias=bias), nn.LayerNorm(d, bias=bias)
        if joined:
            self.qkv = nn.Linear(d, 3 * d, bias)
        else:
            self.q, self.k, self.v = (nn.Linear(d, d, bias) for _ in range(3))
        self.out, self.up, self.down = nn.Linear(d, d, bias), nn.Linear(d, 4 * d, bias), nn.Linear(4 * d, d, bias)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        parts = self.qkv(h).chunk(3, -1) if self.joined else (self.q(h), self.k(h), self.v(h))
        q, k, v = (t.unflatten(-1, (self.heads, -1)).transpose(1, 2) for t in parts)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=self.causal).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x))))
