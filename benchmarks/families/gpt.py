"""A small GPT. `sizes` are the vocabulary, width, heads and blocks."""

from families import Array, Data, Forward, Net, Params, Tensor, block_macs
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    return {"x": draw.labels(w.sizes[0], w.length), "y": draw.labels(w.sizes[0], w.length)}


def macs(w: Workload) -> int:
    vocabulary, d, _, depth = w.sizes
    return 3 * w.length * (depth * block_macs(d, w.length, causal=True) + d * vocabulary)


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Block

    class Gpt(nn.Module):
        def __init__(self, vocabulary: int, d: int, heads: int, depth: int) -> None:
            super().__init__()
            self.embed = nn.Embedding(vocabulary, d)
            self.position = nn.Parameter(torch.randn(w.length, d) * 0.02)
            self.blocks = nn.Sequential(*(Block(d, heads, joined=False) for _ in range(depth)))
            self.norm, self.head = nn.LayerNorm(d), nn.Linear(d, vocabulary)

        def forward(self, x: Tensor) -> Tensor:
            return self.head(self.norm(self.blocks(self.embed(x) + self.position)))

    return Gpt(*w.sizes)


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax_layers import affine, block, block_params, dense, gains, norm, table

    vocabulary, d, heads, depth = w.sizes

    def forward(p: Params, tokens: Array) -> Array:
        x = p["embed"][tokens] + p["position"]
        for layer in p["blocks"]:
            x = block(layer, x, heads)
        return affine(p["head"], norm(p["norm"], x))

    tables = {"embed": table(vocabulary, d), "position": table(w.length, d)}
    return {
        **tables,
        "blocks": [block_params(d) for _ in range(depth)],
        "norm": gains(d),
        "head": dense(d, vocabulary),
    }, forward
