"""Checks nnc against float64 PyTorch from the same weights: the loss, every gradient, and six training steps.

The loss is that of evaluation, so BatchNorm uses its running statistics. Gradients are those of training, a batch at a
time, and the data ends in a short batch. Training runs on one thread and on two, and must give the same bits.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

import torch_training
from families import Data
from workloads import Workload, load_suite, make_data


def limits(w: Workload) -> dict[str, float]:
    """Relative errors. A ReLU input that rounds to the other side of 0 moves a gradient, and Adam magnifies that."""
    kinks = w.kind in ("mlp", "lenet", "resnet", "dscnn", "unet", "recommender") and w.activation == "relu"
    update = 5e-2 if kinks else 5e-3
    return {
        "loss": 1e-5,
        "gradient": 5e-3 if kinks else 1e-4,
        "update": update,
        "statistics": 5e-3,
        "tables": 5e-3,
        "threads": 0,
    }


def tensors(arrays: Data) -> list[Tensor]:
    return [t.double() if t.is_floating_point() else t for t in map(torch.from_numpy, arrays.values())]


def snapshot(net: nn.Module) -> dict[str, Tensor]:
    return {name: t.clone(memory_format=torch.contiguous_format) for name, t in net.state_dict().items()}


def errors(nnc: str, w: Workload, folder: Path) -> dict[str, float]:
    def run(command: str, *flags: object) -> bytes:
        files = [f"--weights={folder}/start.safetensors", f"--data={folder}/data.npz"]
        return subprocess.check_output([nnc, command, w.model, *w.flags, *files, *map(str, flags)])

    torch.manual_seed(0)
    net = w.family.in_torch(w)
    loss = torch_training.objective(w, net)
    loss(*map(torch.from_numpy, make_data(w, w.batch, seed=1).values()))  # moves running statistics off 0 and 1
    save_file(snapshot(net), folder / "start.safetensors")
    start = snapshot(net.double())
    arrays = make_data(w, 2 * w.batch + w.batch // 3 + 1)
    np.savez(folder / "data.npz", allow_pickle=False, **arrays)
    data = tensors(arrays)
    batches = list(zip(*(t.split(w.batch) for t in data)))

    net.eval()
    found = {"loss": abs(json.loads(run("eval", "--json"))["loss"] / loss(*data).item() - 1)}

    net.train()
    for batch in batches:
        (loss(*batch) * len(batch[0]) / len(data[0])).backward()
    wanted = {name: p.grad.to_dense() for name, p in net.named_parameters()}
    run("grad", "-o", folder / "grad.safetensors")
    grads = load_file(folder / "grad.safetensors")
    floor = 1e-3 * max(g.norm() for g in wanted.values())  # some gradients are exactly 0
    found["gradient"] = (
        torch.stack([(grads[name] - g).norm() / (g.norm() + floor) for name, g in wanted.items()]).max().item()
    )

    net.load_state_dict(start)
    step = torch_training.trainer(w, net)
    for batch in 2 * batches:
        step(*batch)
    end = snapshot(net)
    for threads in (1, 2):
        run(
            "train",
            "--epochs",
            2,
            "--no-shuffle",
            "--quiet",
            "--threads",
            threads,
            "-o",
            folder / f"{threads}.safetensors",
        )
    one, two = (load_file(folder / f"{threads}.safetensors") for threads in (1, 2))
    # Running statistics are no parameters, and a table's rows move too little to show among the rest.
    parts = {
        "update": list(wanted),
        "statistics": [name for name in end if ".running_" in name],
        "tables": torch_training.sparse_tables(net),
    }
    for what, names in parts.items():
        if names:
            miss, moved = (
                torch.cat([(weights[name] - end[name]).flatten() for name in names]) for weights in (one, start)
            )
            found[what] = (miss.norm() / moved.norm()).item()
    found["threads"] = sum(not torch.equal(one[name], two[name]) for name in one)
    net.load_state_dict(one)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--nnc", default="build/nnc")
    parser.add_argument("--suite", type=Path, default=Path(__file__).parent / "suite")
    args = parser.parse_args()
    suite = load_suite(args.suite)
    wrong = []
    for name in args.names or suite:
        with tempfile.TemporaryDirectory() as folder:
            found = errors(args.nnc, suite[name], Path(folder))
        print(f"{name:12}", *(f"{what} {error:.1e} " for what, error in found.items()), flush=True)
        wrong += [f"{name} {what}" for what, error in found.items() if not error <= limits(suite[name])[what]]
    print(f"disagree: {', '.join(wrong) or 'none'}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
