"""Dilated causal convolutions with residual and skip streams, with channels last."""

from itertools import accumulate

from families import Array, Data, Forward, Net, Params, Tensor
from workloads import Draw, Workload


def lengths(w: Workload) -> list[int]:
    """How many samples are left after each layer."""
    c = w.consts
    return [c.samples - (c.kernel - 1) * reach for reach in accumulate(c.dilations)]


def data(w: Workload, draw: Draw) -> Data:
    return {"x": draw.normal(1, w.consts.samples), "y": draw.normal(lengths(w)[-1])}


def macs(w: Workload) -> int:
    """Nothing reads the last layer's residual stream."""
    c, left = w.consts, lengths(w)
    squares = c.kernel * sum(left) + sum(left[:-1])
    return c.channels * (3 * c.channels * squares + 2 * (c.samples + sum(left)) + 3 * left[-1])


def in_torch(w: Workload) -> Net:
    import torch
    import torch.nn.functional as F
    from torch import nn

    c = w.consts

    def conv(layer: nn.Conv1d, x: Tensor) -> Tensor:
        """Over [batch, time, channels]: as a product, or as an image of one row, since only those can have channels last."""
        if layer.kernel_size == (1,):
            return F.linear(x, layer.weight.squeeze(2), layer.bias)
        weight = layer.weight[:, :, None].to(memory_format=torch.channels_last)
        return (
            F.conv2d(x[:, None].permute(0, 3, 1, 2), weight, layer.bias, dilation=(1, *layer.dilation))
            .squeeze(2)
            .transpose(1, 2)
        )

    class Layer(nn.Module):
        def __init__(self, dilation: int, last: bool) -> None:
            super().__init__()
            self.conv = nn.Conv1d(c.channels, c.channels, c.kernel, dilation=dilation)
            self.mix = nn.Conv1d(1, c.channels, 1, bias=False)
            self.out = None if last else nn.Conv1d(c.channels, c.channels, 1)

    class WaveNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lengths = lengths(w)
            self.stem, self.head = nn.Conv1d(1, c.channels, 1, bias=False), nn.Conv1d(c.channels, 1, 1)
            for i, dilation in enumerate(c.dilations):
                self.add_module(f"layer{i}", Layer(dilation, last=i == len(c.dilations) - 1))

        def forward(self, x: Tensor) -> Tensor:
            x = x.transpose(1, 2)
            h, skips = conv(self.stem, x), 0
            for i, n in enumerate(self.lengths):
                layer = getattr(self, f"layer{i}")
                z = (conv(layer.conv, h) + conv(layer.mix, x[:, -n:])).tanh_()
                skips = skips + z[:, -self.lengths[-1] :]
                if layer.out is not None:
                    h = h[:, -n:] + conv(layer.out, z)
            return conv(self.head, skips).flatten(1)

    return WaveNet()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax.numpy as jnp

    from jax_layers import affine, dense

    c, left = w.consts, lengths(w)

    def forward(p: Params, x: Array) -> Array:
        x = x.swapaxes(1, 2)
        h, skips = x * p["stem"][0], 0
        for i, (n, dilation) in enumerate(zip(left, c.dilations)):
            layer = p[f"layer{i}"]
            taps, bias = layer["conv"]
            z = sum(h[:, j * dilation : j * dilation + n] @ tap for j, tap in enumerate(taps))
            z = jnp.tanh(z + bias + x[:, -n:] * layer["mix"][0])
            h, skips = h[:, -n:] + affine(layer["out"], z), skips + z[:, -left[-1] :]
        return affine(p["head"], skips)[..., 0]

    n = c.channels
    layers = {
        f"layer{i}": {"conv": dense(c.kernel, n, n), "mix": dense(1, n, bias=False), "out": dense(n, n)}
        for i in range(len(left))
    }
    return {**layers, "stem": dense(1, n, bias=False), "head": dense(n, 1)}, forward
