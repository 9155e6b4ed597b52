"""Message passing. The peers join a batch's molecules into one graph, and scatter its messages."""

from families import Array, Data, Forward, Net, Params, Tensor, chain
from workloads import Draw, Workload


def sizes(w: Workload) -> list[list[int]]:
    """Of the MLPs for a message, an update and the result."""
    d = w.consts.width
    return [[2 * d + w.consts.bond_features, d, d], [2 * d, d, d], [d, d, 1]]


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    ends = {name: draw.labels(c.atoms, c.edges) for name in ("senders", "receivers")}
    return {
        "element": draw.labels(c.elements, c.atoms),
        "bonds": draw.normal(c.edges, c.bond_features),
        **ends,
        "y": draw.normal(1),
    }


def macs(w: Workload) -> int:
    c = w.consts
    message, update, head = map(chain, sizes(w))
    return 3 * (c.rounds * (c.edges * message + c.atoms * update) + head)


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Mlp

    c = w.consts
    message, update, head = sizes(w)

    class Gnn(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed, self.head = nn.Embedding(c.elements, c.width), Mlp(head, "silu")
            self.passes = nn.ModuleList(
                nn.ModuleDict({"send": Mlp(message, "silu"), "receive": Mlp(update, "silu")}) for _ in range(c.rounds)
            )

        def forward(self, element: Tensor, bonds: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
            first = torch.arange(element.shape[0])[:, None] * c.atoms
            senders, receivers = (first + senders).flatten(), (first + receivers).flatten()
            h, bonds = self.embed(element.flatten()), bonds.flatten(0, 1)
            for layer in self.passes:
                messages = layer.send(torch.cat([h.index_select(0, senders), h.index_select(0, receivers), bonds], 1))
                received = torch.zeros_like(h).scatter_add_(0, receivers[:, None].expand_as(messages), messages)
                h = h + layer.receive(torch.cat([h, received], 1))
            return self.head(h.view(-1, c.atoms, c.width).mean(1))

    return Gnn()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax.numpy as jnp

    from jax_layers import mlp, mlp_params, table

    c = w.consts
    message, update, head = sizes(w)

    def forward(p: Params, element: Array, bonds: Array, senders: Array, receivers: Array) -> Array:
        first = jnp.arange(len(element))[:, None] * c.atoms
        senders, receivers = (first + senders).ravel(), (first + receivers).ravel()
        h, bonds = p["embed"][element.ravel()], bonds.reshape(-1, c.bond_features)
        for layer in p["passes"]:
            messages = mlp(layer["send"], jnp.concatenate([h[senders], h[receivers], bonds], 1), "silu")
            h = h + mlp(
                layer["receive"], jnp.concatenate([h, jnp.zeros_like(h).at[receivers].add(messages)], 1), "silu"
            )
        return mlp(p["head"], h.reshape(-1, c.atoms, c.width).mean(1), "silu")

    passes = [{"send": mlp_params(message), "receive": mlp_params(update)} for _ in range(c.rounds)]
    return {"embed": table(c.elements, c.width), "passes": passes, "head": mlp_params(head)}, forward
