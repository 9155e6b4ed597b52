"""JAX layers that several families use. A layer's parameters are (weight, bias), and channels come last."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from families import Params

rng = np.random.default_rng(0)


def dense(*shape: int, bias: bool = True) -> Params:
    """A weight of [..., in, out], for a dense layer or a convolution."""
    k = np.prod(shape[:-1]) ** -0.5
    return tuple(jnp.asarray(rng.uniform(-k, k, s), jnp.float32) for s in (shape, shape[-1:])[: 1 + bias])


def table(*shape: int) -> Array:
    return dense(*shape, bias=False)[0]


def gains(n: int, bias: bool = True) -> Params:
    return (jnp.ones(n), jnp.zeros(n))[: 1 + bias]


def biased(p: Params, y: Array) -> Array:
    return y + p[1] if len(p) > 1 else y


def affine(p: Params, x: Array) -> Array:
    return biased(p, x @ p[0])


def mlp_params(sizes: list[int]) -> Params:
    return [dense(a, b) for a, b in itertools.pairwise(sizes)]


def mlp(p: Params, x: Array, activation: str) -> Array:
    for layer in p[:-1]:
        x = getattr(jax.nn, activation)(affine(layer, x))
    return affine(p[-1], x)


def conv(p: Params, x: Array, stride: int = 1, padding: list[int] | None = None) -> Array:
    """Pads both ends of each axis, by default with half the kernel."""
    margins = [(n, n) for n in padding or [k // 2 for k in p[0].shape[:2]]]
    return biased(
        p, lax.conv_general_dilated(x, p[0], (stride, stride), margins, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    )


def max_pool(x: Array) -> Array:
    n, rows, columns, c = x.shape
    return x.reshape(n, rows // 2, 2, columns // 2, 2, c).max((2, 4))


def norm(p: Params, x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    return biased(p, jax.nn.standardize(x, axis, epsilon=1e-5) * p[0])


def batch_norm(p: Params, x: Array) -> Array:
    """As in training. No running statistics are kept, which is a little in JAX's favour."""
    return norm(p, x, (0, 1, 2))


def conv_norm_params(*shape: int) -> Params:
    return {"conv": dense(*shape, bias=False), "norm": gains(shape[-1])}


def conv_norm(p: Params, x: Array, stride: int = 1, padding: list[int] | None = None) -> Array:
    return batch_norm(p["norm"], conv(p["conv"], x, stride, padding))


def recur(kind: str, p: Params, x: Array) -> tuple[Array, Array]:
    """The last h and every h of an RNN, GRU or LSTM over [time, batch, in], with the inputs' products hoisted."""
    from_x, from_h = p

    def step(state: tuple[Array, Array], a: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = state
        b = affine(from_h, h)
        if kind == "rnn":
            h = jnp.tanh(a + b)
        elif kind == "gru":
            (ar, az, an), (br, bz, bn) = jnp.split(a, 3, -1), jnp.split(b, 3, -1)
            z = jax.nn.sigmoid(az + bz)
            h = (1 - z) * jnp.tanh(an + jax.nn.sigmoid(ar + br) * bn) + z * h
        else:
            i, f, g, o = jnp.split(a + b, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    zero = jnp.zeros((x.shape[1], len(from_h[0])))
    (last, _), every = lax.scan(step, (zero, zero), affine(from_x, x))
    return last, every


def block_params(d: int, bias: bool = True) -> Params:
    shapes = {"qkv": (d, 3 * d), "out": (d, d), "up": (d, 4 * d), "down": (4 * d, d)}
    return {"norm1": gains(d, bias), "norm2": gains(d, bias)} | {
        name: dense(*s, bias=bias) for name, s in shapes.items()
    }


def block(p: Params, x: Array, heads: int, causal: bool = True) -> Array:
    """A pre-norm transformer block."""
    q, k, v = (t.reshape(*t.shape[:2], heads, -1) for t in jnp.split(affine(p["qkv"], norm(p["norm1"], x)), 3, -1))
    x = x + affine(p["out"], jax.nn.dot_product_attention(q, k, v, is_causal=causal).reshape(x.shape))
    return x + affine(p["down"], jax.nn.gelu(affine(p["up"], norm(p["norm2"], x)), approximate=False))
