"""One module for each family of models. Each has these functions of a workload `w`:

    data(w, draw)   random examples by the model's names: the inputs, then the target `y`
    macs(w)         multiply-adds to train on one example: three for each forward one, or two where it reads the data
    in_torch(w)     the PyTorch network, with the parameter names of NAME.nn, so that weights files load in both
    in_jax(w)       the JAX parameters, and the forward function of those and the inputs

A family may also replace the usual loss, with `torch_loss` and `jax_loss`, or JAX's whole step, with `jax_step`.
Frameworks are imported where they are used, so that no peer's start pays for loading another.
"""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import jax
    import torch

type Data = dict[str, np.ndarray]
type Tensor = torch.Tensor
type Net = torch.nn.Module
type Array = jax.Array
type Params = Any  # a tree of arrays
type Forward = Callable[..., Array]
type Step = Callable[[Params, tuple[Array, ...]], tuple[Params, Array]]  # a state and a batch, to a state and a loss


def chain(sizes: list[int]) -> int:
    """Forward multiply-adds of dense layers between these sizes."""
    return sum(a * b for a, b in itertools.pairwise(sizes))


def block_macs(width: int, context: int, causal: bool) -> int:
    """Forward multiply-adds of a transformer block for one token. Causal attention needs half of its products."""
    return 12 * width * width + (1 if causal else 2) * context * width
