"""nanoGPT: no biases, and a head tied to the embedding."""

from families import Array, Data, Forward, Net, Params, Tensor, block_macs
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.labels(c.vocabulary, c.context), "y": draw.labels(c.vocabulary, c.context)}


def macs(w: Workload) -> int:
    c = w.consts
    return 3 * c.context * (c.depth * block_macs(c.width, c.context, causal=True) + c.width * c.vocabulary)


def in_torch(w: Workload) -> Net:
    import torch
    import torch.nn.functional as F
    from torch import nn

    from torch_layers import Block

    c = w.consts

    class NanoGpt(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.position = (
                nn.Parameter(torch.randn(n, c.width) * 0.02) for n in (c.vocabulary, c.context)
            )
            self.blocks = nn.Sequential(*(Block(c.width, c.heads, bias=False) for _ in range(c.depth)))
            self.norm = nn.LayerNorm(c.width, bias=False)

        def forward(self, x: Tensor) -> Tensor:
            return F.linear(self.norm(self.blocks(F.embedding(x, self.tokens) + self.position)), self.tokens)

    return NanoGpt()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax_layers import block, block_params, gains, norm, table

    c = w.consts

    def forward(p: Params, tokens: Array) -> Array:
        x = p["tokens"][tokens] + p["position"]
        for layer in p["blocks"]:
            x = block(layer, x, c.heads)
        return norm(p["norm"], x) @ p["tokens"].T

    return {
        "tokens": table(c.vocabulary, c.width),
        "position": table(c.context, c.width),
        "blocks": [block_params(c.width, bias=False) for _ in range(c.depth)],
        "norm": gains(c.width, bias=False),
    }, forward
