"""Times one peer's training step on one workload and prints a line of JSON.

    time_peer.py SUITE NAME jax-scan|jax-jit|torch|torch-compile

A step is forward, backward and the optimizer's update in float32 on the next batch held in memory.
The peers neither shuffle nor gather, which is in their favour.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from workloads import Workload, load_suite, make_data

SECONDS = 1.0


def batches(w: Workload) -> list[np.ndarray]:
    return [a.reshape(w.batches, w.batch, *a.shape[1:]) for a in make_data(w, w.batches * w.batch).values()]


def jax_epoch(w: Workload, scan: bool) -> Callable[[], object]:
    import jax

    import jax_training

    state, step = jax_training.trainer(w, *w.family.in_jax(w))
    data = tuple(map(jax.numpy.asarray, batches(w)))
    run = jax.jit((lambda s, d: jax.lax.scan(step, s, d)) if scan else step, donate_argnums=0)
    calls = [data] if scan else list(zip(*data))

    def epoch() -> object:
        nonlocal state
        for arguments in calls:
            state, _ = run(state, arguments)
        return jax.block_until_ready(state)

    return epoch


def torch_epoch(w: Workload, compiled: bool) -> Callable[[], object]:
    import torch

    import torch_training

    torch.set_flush_denormal(True)
    step = torch_training.trainer(w, w.family.in_torch(w), fused=True, compiled=compiled)
    data = list(zip(*map(torch.from_numpy, batches(w))))

    def epoch() -> None:
        for batch in data:
            step(*batch)

    return epoch


def main() -> None:
    start = time.perf_counter()
    suite, name, peer = sys.argv[1:]
    w = load_suite(Path(suite))[name]
    epoch = jax_epoch(w, peer == "jax-scan") if peer.startswith("jax") else torch_epoch(w, peer == "torch-compile")
    epoch()
    first_epoch = time.perf_counter() - start
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 3:
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    print(json.dumps({"step_us": statistics.median(times) / w.batches * 1e6, "first_epoch_s": first_epoch}))


if __name__ == "__main__":
    main()
