"""A neural ODE, differentiated through fixed steps of the classical Runge-Kutta method."""

from collections.abc import Callable

from families import Array, Data, Forward, Net, Params, Tensor, chain
from workloads import Draw, Workload


def sizes(w: Workload) -> list[int]:
    c = w.consts
    return [c.dimensions, c.hidden, c.hidden, c.dimensions]


def advance[T: (Tensor, Array)](field: Callable[[T], T], z: T, dt: float) -> T:
    k1 = field(z)
    k2 = field(z + dt / 2 * k1)
    k3 = field(z + dt / 2 * k2)
    k4 = field(z + dt * k3)
    return z + dt / 6 * (k1 + 2 * (k2 + k3) + k4)


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.normal(c.dimensions), "y": draw.normal(c.length, c.dimensions)}


def macs(w: Workload) -> int:
    return 3 * 4 * w.consts.length * chain(sizes(w))


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Mlp

    c = w.consts

    class NeuralOde(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.field = Mlp(sizes(w), "tanh")

        def forward(self, z: Tensor) -> Tensor:
            return torch.stack([z := advance(self.field, z, c.dt) for _ in range(c.length)], 1)

    return NeuralOde()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax import lax

    from jax_layers import mlp, mlp_params

    c = w.consts

    def forward(p: Params, x: Array) -> Array:
        def step(z: Array, _: None) -> tuple[Array, Array]:
            z = advance(lambda at: mlp(p["field"], at, "tanh"), z, c.dt)
            return z, z

        return lax.scan(step, x, length=c.length)[1].swapaxes(0, 1)

    return {"field": mlp_params(sizes(w))}, forward
