"""Two large embeddings into an MLP. Both peers update only the rows that a batch names."""

from families import Array, Data, Forward, Net, Params, Step, Tensor, chain
from workloads import Draw, Workload


def sizes(w: Workload) -> list[int]:
    return [2 * w.consts.width, *w.consts.hidden, 1]


def data(w: Workload, draw: Draw) -> Data:
    return {"user": draw.labels(w.consts.user_count), "item": draw.popular(w.consts.item_count), "y": draw.labels(2)}


def macs(w: Workload) -> int:
    return 3 * chain(sizes(w))


def in_torch(w: Workload) -> Net:
    import torch
    from torch import nn

    from torch_layers import Mlp

    c = w.consts

    class Recommender(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            # Small rows, as in the paper, so that float32 resolves a step's change to them.
            rows = (torch.randn(n, c.width).mul_(0.01) for n in (c.user_count, c.item_count))
            self.users, self.items = (nn.Embedding.from_pretrained(r, freeze=False, sparse=True) for r in rows)
            self.tower = Mlp(sizes(w), "relu")

        def forward(self, user: Tensor, item: Tensor) -> Tensor:
            return self.tower(torch.cat([self.users(user), self.items(item)], 1)).squeeze(1)

    return Recommender()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    """`forward` takes the tower and the rows, which `jax_step` gathers."""
    import jax.numpy as jnp

    from jax_layers import mlp, mlp_params, table

    def forward(tower: Params, user: Array, item: Array) -> Array:
        return mlp(tower, jnp.concatenate([user, item], 1), "relu")[:, 0]

    c = w.consts
    return {
        "users": table(c.user_count, c.width),
        "items": table(c.item_count, c.width),
        "tower": mlp_params(sizes(w)),
    }, forward


def jax_step(w: Workload, loss: Forward) -> Step:
    import jax

    def step(state: Params, batch: tuple[Array, ...]) -> tuple[Params, Array]:
        (p, _), (user, item, y) = state, batch
        value, grads = jax.value_and_grad(loss, (0, 1, 2))(p["tower"], p["users"][user], p["items"][item], y)
        tower, users, items = jax.tree.map(lambda g: -w.learning_rate * g, grads)
        tables = {"users": p["users"].at[user].add(users), "items": p["items"].at[item].add(items)}
        return ({**tables, "tower": jax.tree.map(jax.numpy.add, p["tower"], tower)}, None), value

    return step
