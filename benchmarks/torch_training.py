"""A workload's loss and training step in PyTorch."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from workloads import Workload

LOSSES = {
    "mse": F.mse_loss,
    "cross_entropy": lambda logits, y: F.cross_entropy(logits.flatten(0, -2), y.flatten().long()),
    "binary_cross_entropy": lambda logits, y: F.binary_cross_entropy_with_logits(logits, y.to(logits.dtype)),
}


def objective(w: Workload, net: nn.Module) -> Callable[..., Tensor]:
    """The mean loss, as a function of a batch's arrays. A lone input is its own target."""
    if hasattr(w.family, "torch_loss"):
        return partial(w.family.torch_loss, net)
    criterion = LOSSES[w.loss]
    return lambda *batch: criterion(net(*(batch[:-1] or batch)), batch[-1])


def sparse_tables(net: nn.Module) -> list[str]:
    """The names of the parameters whose gradients are sparse."""
    return [f"{name}.weight" for name, layer in net.named_modules() if isinstance(layer, nn.Embedding) and layer.sparse]


def trainer(w: Workload, net: nn.Module, fused: bool = False, compiled: bool = False) -> Callable[..., None]:
    """One step of training, as a function of a batch's arrays."""
    dense = dict(net.named_parameters())
    groups = [{"params": [dense.pop(name)], "fused": False} for name in sparse_tables(net)]
    rule = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[w.optimizer]
    optimizer = rule([*groups, {"params": dense.values()}], lr=w.learning_rate, fused=fused)
    loss = torch.compile(objective(w, net)) if compiled else objective(w, net)

    def step(*batch: Tensor) -> None:
        optimizer.zero_grad()
        loss(*batch).backward()
        if w.clip_norm:
            nn.utils.clip_grad_norm_(dense.values(), w.clip_norm, foreach=True)
        optimizer.step()

    return step
