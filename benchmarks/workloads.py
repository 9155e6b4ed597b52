"""The benchmark workloads. A suite is a folder whose `suite.toml` has a table for each, with the fields of `Workload`."""

import importlib
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

FAMILY_OF = {"autoencoder": "mlp", "rnn": "recurrent", "lstm": "recurrent", "gru": "recurrent"}


@dataclass(frozen=True)
class Workload:
    model: Path  # relative to the suite; NAME.nn by default
    kind: str  # a module of families/, or a key of FAMILY_OF; the model's name by default
    batch: int
    target: float
    batches: int = 32  # in the data set that timing cycles through
    optimizer: str = "adam"  # adam(1e-3) | adamw(1e-3) | sgd(1e-2)
    clip_norm: float | None = None
    loss: str = "cross_entropy"  # cross_entropy | binary_cross_entropy | mse
    set: dict[str, object] = field(default_factory=dict)  # overrides of the model's consts
    # The rest describe a model of the first suite. Consts of the same names are set to them.
    sizes: list[int] = field(default_factory=list)
    length: int = 0  # time steps or tokens
    activation: str = "relu"

    @property
    def family(self) -> ModuleType:
        return importlib.import_module(f"families.{FAMILY_OF.get(self.kind, self.kind)}")

    @property
    def consts(self) -> SimpleNamespace:
        """The model's top-level consts, which must be numbers or lists of them, after `set`."""
        written = tomllib.loads("\n".join(re.findall(r"(?m)^const (.*)", self.model.read_text())))
        return SimpleNamespace(**written | self.set)

    @property
    def flags(self) -> list[str]:
        """What gives nnc this workload's sizes."""
        described = {"sizes": self.sizes, "length": self.length}
        declared = {name: value for name, value in described.items() if value and name in vars(self.consts)}
        return [f"--batch={self.batch}", *(f"--set={name}={value}" for name, value in (declared | self.set).items())]

    @property
    def learning_rate(self) -> float:
        return 1e-2 if self.optimizer == "sgd" else 1e-3


def load_suite(folder: Path) -> dict[str, Workload]:
    def workload(name: str, table: dict[str, Any]) -> Workload:
        model = (folder / table.pop("model", f"{name}.nn")).resolve()
        return Workload(model, table.pop("kind", model.stem), **table)

    return {name: workload(name, table) for name, table in tomllib.loads((folder / "suite.toml").read_text()).items()}


class Draw:
    """Random arrays. A shape is that of one example."""

    def __init__(self, examples: int, seed: int) -> None:
        self.examples, self.rng = examples, np.random.default_rng(seed)

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal((self.examples, *shape), dtype=np.float32)

    def labels(self, classes: int, *shape: int) -> np.ndarray:
        return self.rng.integers(0, classes, (self.examples, *shape), dtype=np.int32)

    def popular(self, classes: int, *shape: int) -> np.ndarray:
        """Labels by Zipf's law, as words and products are: a few recur in every batch."""
        return ((classes + 1) ** self.rng.random((self.examples, *shape)) - 1).astype(np.int32)


def make_data(w: Workload, examples: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Random examples by the model's names: its inputs, then the target `y` if it has one."""
    return dict(w.family.data(w, Draw(examples, seed)))


def step_flops(w: Workload) -> int:
    """FLOPs of the products in one training step."""
    return 2 * int(w.family.macs(w)) * w.batch
