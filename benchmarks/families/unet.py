"""A U-Net of three levels, with channels last."""

from families import Array, Data, Forward, Net, Params, Tensor
from workloads import Draw, Workload


def doubles(w: Workload) -> dict[str, tuple[int, int, int]]:
    """The channels before and after each pair of convolutions, and how many times its image has been halved."""
    a, b, c = w.consts.channels
    return {
        "down1": (w.consts.colours, a, 0),
        "down2": (a, b, 1),
        "bottom": (b, c, 2),
        "up2": (c + b, b, 1),
        "up1": (b + a, a, 0),
    }


def data(w: Workload, draw: Draw) -> Data:
    """The mask marks bright pixels. With a random one, gradients cancel so nearly that rounding steers Adam."""
    c = w.consts
    x = draw.normal(c.colours, c.height, c.width)
    return {"x": x, "y": (x[:, 0] > 0.5).astype("int32")}


def macs(w: Workload) -> int:
    c = w.consts
    pixels = c.height * c.width
    forward = sum(pixels // 4**level * c.kernel**2 * (a + b) * b for a, b, level in doubles(w).values())
    return 3 * forward + pixels * c.channels[0] * (3 - c.kernel**2 * c.colours)


def in_torch(w: Workload) -> Net:
    import torch
    import torch.nn.functional as F
    from torch import nn

    c = w.consts

    class Double(nn.Module):
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            self.conv1, self.conv2 = (nn.Conv2d(n, after, c.kernel, padding=c.kernel // 2) for n in (before, after))

        def forward(self, x: Tensor) -> Tensor:
            return self.conv2(self.conv1(x).relu_()).relu_()

    class UNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            for name, (before, after, _) in doubles(w).items():
                self.add_module(name, Double(before, after))
            self.head = nn.Conv2d(c.channels[0], 1, 1)

        def forward(self, x: Tensor) -> Tensor:
            skip1 = self.down1(x)
            skip2 = self.down2(F.max_pool2d(skip1, 2))
            x = self.bottom(F.max_pool2d(skip2, 2))
            for up, skip in ((self.up2, skip2), (self.up1, skip1)):
                x = up(torch.cat([F.interpolate(x, scale_factor=2), skip], 1))
            return self.head(x).squeeze(1)

    return UNet().to(memory_format=torch.channels_last)


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax.numpy as jnp
    from jax.nn import relu

    from jax_layers import affine, conv, dense, max_pool

    c = w.consts
    k = c.kernel

    def double(p: Params, x: Array) -> Array:
        return relu(conv(p["conv2"], relu(conv(p["conv1"], x))))

    def forward(p: Params, x: Array) -> Array:
        skip1 = double(p["down1"], x.transpose(0, 2, 3, 1))
        skip2 = double(p["down2"], max_pool(skip1))
        x = double(p["bottom"], max_pool(skip2))
        for up, skip in ((p["up2"], skip2), (p["up1"], skip1)):
            x = double(up, jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skip], -1))
        return affine(p["head"], x)[..., 0]

    params = {name: {"conv1": dense(k, k, a, b), "conv2": dense(k, k, b, b)} for name, (a, b, _) in doubles(w).items()}
    return {**params, "head": dense(c.channels[0], 1)}, forward
