"""DeepONet, where each example has its own points."""

from families import Array, Data, Forward, Net, Params, Tensor, chain
from workloads import Draw, Workload


def sizes(w: Workload) -> list[list[int]]:
    """Of the branch and of the trunk."""
    c = w.consts
    return [[n, c.hidden, c.hidden, c.basis] for n in (c.sensors, c.dimensions)]


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"u": draw.normal(c.sensors), "points": draw.normal(c.queries, c.dimensions), "y": draw.normal(c.queries)}


def macs(w: Workload) -> int:
    branch, trunk = (3 * chain(s) - chain(s[:2]) for s in sizes(w))
    return branch + w.consts.queries * (trunk + 3 * w.consts.basis)


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Mlp

    class DeepONet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.branch, self.trunk = (Mlp(s, "tanh") for s in sizes(w))
            self.bias = nn.Parameter(torch.zeros(1))

        def forward(self, u: Tensor, points: Tensor) -> Tensor:
            return (self.trunk(points).tanh() * self.branch(u)[:, None]).sum(-1) + self.bias

    return DeepONet()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax.numpy as jnp

    from jax_layers import mlp, mlp_params

    def forward(p: Params, u: Array, points: Array) -> Array:
        return (jnp.tanh(mlp(p["trunk"], points, "tanh")) * mlp(p["branch"], u, "tanh")[:, None]).sum(-1) + p["bias"]

    branch, trunk = map(mlp_params, sizes(w))
    return {"branch": branch, "trunk": trunk, "bias": jnp.zeros(1)}, forward
