"""A depthwise-separable CNN, with channels last."""

import math
from itertools import product

from families import Array, Data, Forward, Net, Params, Tensor
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.normal(1, c.frames, c.coefficients), "y": draw.labels(c.classes)}


def macs(w: Workload) -> int:
    c = w.consts
    pixels = math.prod(
        (n + 2 * pad - k) // 2 + 1 for n, k, pad in zip((c.frames, c.coefficients), c.stem_kernel, c.stem_padding)
    )
    return c.channels * (
        pixels * (2 * math.prod(c.stem_kernel) + 3 * c.depth * (c.kernel**2 + c.channels)) + 3 * c.classes
    )


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import ConvNorm

    c = w.consts

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.depthwise = ConvNorm(c.channels, c.channels, c.kernel, 1, c.kernel // 2, groups=c.channels)
            self.pointwise = ConvNorm(c.channels, c.channels, 1)

        def forward(self, x: Tensor) -> Tensor:
            return self.pointwise(self.depthwise(x).relu_()).relu_()

    class DsCnn(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stem = ConvNorm(1, c.channels, c.stem_kernel, 2, c.stem_padding)
            self.blocks = nn.Sequential(*(Block() for _ in range(c.depth)))
            self.head = nn.Linear(c.channels, c.classes)

        def forward(self, x: Tensor) -> Tensor:
            return self.head(self.blocks(self.stem(x).relu_()).mean((2, 3)))

    return DsCnn().to(memory_format=torch.channels_last)


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax.numpy as jnp
    from jax.nn import relu

    from jax_layers import affine, batch_norm, conv_norm, conv_norm_params, dense

    c = w.consts
    k, n = c.kernel, c.channels

    def depthwise(p: Params, x: Array) -> Array:
        """As a sum of shifted copies, since XLA's grouped convolution is far slower."""
        _, rows, columns, _ = x.shape
        x = jnp.pad(x, [(0, 0), (k // 2, k // 2), (k // 2, k // 2), (0, 0)])
        return batch_norm(
            p["norm"],
            sum(x[:, i : i + rows, j : j + columns] * p["conv"][0][i, j] for i, j in product(range(k), repeat=2)),
        )

    def forward(p: Params, x: Array) -> Array:
        x = relu(conv_norm(p["stem"], x.transpose(0, 2, 3, 1), 2, c.stem_padding))
        for layer in p["blocks"]:
            x = relu(conv_norm(layer["pointwise"], relu(depthwise(layer["depthwise"], x))))
        return affine(p["head"], x.mean((1, 2)))

    return {
        "stem": conv_norm_params(*c.stem_kernel, 1, n),
        "blocks": [
            {"depthwise": conv_norm_params(k, k, 1, n), "pointwise": conv_norm_params(1, 1, n, n)}
            for _ in range(c.depth)
        ],
        "head": dense(n, c.classes),
    }, forward
