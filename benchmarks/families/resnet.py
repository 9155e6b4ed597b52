"""ResNet-8, with channels last."""

import math

from families import Array, Data, Forward, Net, Params, Tensor
from workloads import Draw, Workload


def blocks(w: Workload) -> dict[str, tuple[int, int, int]]:
    """The channels before and after each block, and its stride."""
    a, b, c = w.consts.channels
    return {"block1": (a, a, 1), "block2": (a, b, 2), "block3": (b, c, 2)}


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.normal(c.colours, c.side, c.side), "y": draw.labels(c.classes)}


def macs(w: Workload) -> int:
    c = w.consts
    side, forward = c.side, c.channels[2] * c.classes
    for before, after, stride in blocks(w).values():
        side = math.ceil(side / stride)
        forward += side**2 * after * (c.kernel**2 * (before + after) + (before if stride > 1 else 0))
    return 3 * forward + 2 * (c.side * c.kernel) ** 2 * c.colours * c.channels[0]


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import ConvNorm

    c = w.consts

    class Block(nn.Module):
        def __init__(self, before: int, after: int, stride: int) -> None:
            super().__init__()
            self.first = ConvNorm(before, after, c.kernel, stride, c.kernel // 2)
            self.second = ConvNorm(after, after, c.kernel, 1, c.kernel // 2)
            self.shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Tensor) -> Tensor:
            return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()

    class ResNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stem = ConvNorm(c.colours, c.channels[0], c.kernel, 1, c.kernel // 2)
            self.block1, self.block2, self.block3 = (Block(*sizes) for sizes in blocks(w).values())
            self.head = nn.Linear(c.channels[2], c.classes)

        def forward(self, x: Tensor) -> Tensor:
            return self.head(self.block3(self.block2(self.block1(self.stem(x).relu_()))).mean((2, 3)))

    return ResNet().to(memory_format=torch.channels_last)


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax.nn import relu

    from jax_layers import affine, conv_norm, conv_norm_params, dense

    c = w.consts
    k = c.kernel

    def forward(p: Params, x: Array) -> Array:
        x = relu(conv_norm(p["stem"], x.transpose(0, 2, 3, 1)))
        for name, (_, _, stride) in blocks(w).items():
            branch = conv_norm(p[name]["second"], relu(conv_norm(p[name]["first"], x, stride)))
            x = relu(branch + (affine(p[name]["shortcut"], x[:, ::stride, ::stride]) if stride > 1 else x))
        return affine(p["head"], x.mean((1, 2)))

    params = {"stem": conv_norm_params(k, k, c.colours, c.channels[0]), "head": dense(c.channels[2], c.classes)}
    for name, (a, b, stride) in blocks(w).items():
        shortcut = dense(a, b) if stride > 1 else None
        params[name] = {
            "first": conv_norm_params(k, k, a, b),
            "second": conv_norm_params(k, k, b, b),
            "shortcut": shortcut,
        }
    return params, forward
