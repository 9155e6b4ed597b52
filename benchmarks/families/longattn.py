"""One encoder block over a long sequence, which it classifies by the mean token."""

from families import Array, Data, Forward, Net, Params, Tensor, block_macs
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.labels(c.vocabulary, c.context), "y": draw.labels(c.classes)}


def macs(w: Workload) -> int:
    c = w.consts
    return 3 * (c.context * block_macs(c.width, c.context, causal=False) + c.width * c.classes)


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Block

    c = w.consts

    class Encoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed = nn.Embedding(c.vocabulary, c.width)
            self.position = nn.Parameter(torch.randn(c.context, c.width) * 0.02)
            self.block = Block(c.width, c.heads, causal=False)
            self.norm, self.head = nn.LayerNorm(c.width), nn.Linear(c.width, c.classes)

        def forward(self, x: Tensor) -> Tensor:
            return self.head(self.norm(self.block(self.embed(x) + self.position)).mean(1))

    return Encoder()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax_layers import affine, block, block_params, dense, gains, norm, table

    c = w.consts

    def forward(p: Params, tokens: Array) -> Array:
        x = block(p["block"], p["embed"][tokens] + p["position"], c.heads, causal=False)
        return affine(p["head"], norm(p["norm"], x).mean(1))

    return {
        "embed": table(c.vocabulary, c.width),
        "position": table(c.context, c.width),
        "block": block_params(c.width),
        "norm": gains(c.width),
        "head": dense(c.width, c.classes),
    }, forward
