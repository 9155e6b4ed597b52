"""A workload's loss and training step in JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import Array

from families import Forward, Params, Step
from workloads import Workload

LOSSES = {
    "mse": lambda prediction, y: jnp.square(prediction - y),
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
    "binary_cross_entropy": optax.sigmoid_binary_cross_entropy,
}


def objective(w: Workload, forward: Forward) -> Forward:
    """The mean loss, as a function of the parameters and a batch's arrays. A lone input is its own target."""
    if hasattr(w.family, "jax_loss"):
        return partial(w.family.jax_loss, forward)
    return lambda p, *batch: LOSSES[w.loss](forward(p, *(batch[:-1] or batch)), batch[-1]).mean()


def trainer(w: Workload, params: Params, forward: Forward) -> tuple[Params, Step]:
    """The first state, which is the parameters and the optimizer's own, and one step of training."""
    loss = objective(w, forward)
    if hasattr(w.family, "jax_step"):
        return (params, None), w.family.jax_step(w, loss)
    rule = {"sgd": optax.sgd, "adam": optax.adam, "adamw": partial(optax.adamw, weight_decay=0.01)}[w.optimizer]
    optimizer = rule(w.learning_rate)
    if w.clip_norm:
        optimizer = optax.chain(optax.clip_by_global_norm(w.clip_norm), optimizer)

    def step(state: Params, batch: tuple[Array, ...]) -> tuple[Params, Array]:
        p, moments = state
        value, grads = jax.value_and_grad(loss)(p, *batch)
        updates, moments = optimizer.update(grads, moments, p)
        return (optax.apply_updates(p, updates), moments), value

    return (params, optimizer.init(params)), step
