"""One Mamba block. The peers expand the state inside the loop, where it stays in the cache, with channels last."""

from families import Array, Data, Forward, Net, Params, Tensor
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    c = w.consts
    return {"x": draw.labels(c.vocabulary, c.length), "y": draw.labels(c.vocabulary, c.length)}


def macs(w: Workload) -> int:
    """Each state takes three: to decay, to be written and to be read."""
    c = w.consts
    per_channel = 3 * c.width + c.kernel + 2 * (c.rank + c.order) + 3 * c.order
    return 3 * c.length * c.width * (c.expand * per_channel + c.vocabulary)


def in_torch(w: Workload) -> Net:
    import torch
    import torch.nn.functional as F
    from torch import nn

    c = w.consts
    inner = c.expand * c.width

    class Mamba(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.widen, self.out = nn.Linear(c.width, 2 * inner, bias=False), nn.Linear(inner, c.width, bias=False)
            self.conv = nn.Conv1d(inner, inner, c.kernel, padding=c.kernel - 1, groups=inner)
            self.select, self.pace = nn.Linear(inner, c.rank + 2 * c.order, bias=False), nn.Linear(c.rank, inner)
            self.log_decay = nn.Parameter(torch.arange(1.0, c.order + 1).log().repeat(inner, 1))
            self.skip = nn.Parameter(torch.ones(inner))

        def forward(self, x: Tensor) -> Tensor:
            signal, gate = self.widen(x).chunk(2, -1)
            u = F.silu(self.conv(signal.transpose(1, 2))[..., : c.length].transpose(1, 2).contiguous())
            low, writes, reads = self.select(u).split([c.rank, c.order, c.order], -1)
            dts, rate = F.softplus(self.pace(low)), -self.log_decay.exp().t().contiguous()
            h, scanned = x.new_zeros(()), []
            for dt, du, write, read in zip(
                *(t.unbind(1) for t in (dts[:, :, None], (dts * u)[:, :, None], writes[..., None], reads[:, :, None]))
            ):
                h = torch.addcmul(write * du, (dt * rate).exp_(), h)
                scanned.append(torch.bmm(read, h))
            return self.out((torch.cat(scanned, 1) + self.skip * u) * F.silu(gate))

    class CharacterModel(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed, self.norm = nn.Embedding(c.vocabulary, c.width), nn.LayerNorm(c.width)
            self.mamba, self.head = Mamba(), nn.Linear(c.width, c.vocabulary)

        def forward(self, x: Tensor) -> Tensor:
            h = self.embed(x)
            return self.head(h + self.mamba(self.norm(h)))

    return CharacterModel()


def in_jax(w: Workload) -> tuple[Params, Forward]:
    import jax
    import jax.numpy as jnp
    from jax.nn import silu, softplus

    from jax_layers import affine, dense, gains, norm, table

    c = w.consts
    inner = c.expand * c.width

    def mamba(p: Params, x: Array) -> Array:
        """Over [time, batch, width]."""
        rate = -jnp.exp(p["log_decay"]).T

        @jax.checkpoint
        def advance(h: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
            dt, du, write, read = row
            h = jnp.exp(dt[:, None] * rate) * h + write[..., None] * du[:, None]
            return h, (h * read[..., None]).sum(1)

        signal, gate = jnp.split(affine(p["widen"], x), 2, -1)
        padded = jnp.pad(signal, [(c.kernel - 1, 0), (0, 0), (0, 0)])
        u = silu(sum(padded[j : j + c.length] * tap for j, tap in enumerate(p["conv"][0])) + p["conv"][1])
        low, writes, reads = jnp.split(affine(p["select"], u), [c.rank, c.rank + c.order], -1)
        dts = softplus(affine(p["pace"], low))
        scanned = jax.lax.scan(advance, jnp.zeros((x.shape[1], c.order, inner)), (dts, dts * u, writes, reads))[1]
        return affine(p["out"], (scanned + p["skip"] * u) * silu(gate))

    def forward(p: Params, tokens: Array) -> Array:
        h = p["embed"][tokens.T]
        return affine(p["head"], h + mamba(p["mamba"], norm(p["norm"], h))).swapaxes(0, 1)

    block = {
        "widen": dense(c.width, 2 * inner, bias=False),
        "conv": dense(c.kernel, inner),
        "select": dense(inner, c.rank + 2 * c.order, bias=False),
        "pace": dense(c.rank, inner),
        "out": dense(inner, c.width, bias=False),
        "log_decay": jnp.tile(jnp.log(jnp.arange(1.0, c.order + 1)), (inner, 1)),
        "skip": jnp.ones(inner),
    }
    return {
        "embed": table(c.vocabulary, c.width),
        "norm": gains(c.width),
        "mamba": block,
        "head": dense(c.width, c.vocabulary),
    }, forward
