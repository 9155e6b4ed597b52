"""Times `nnc train` beside the peers, in one run, and fails where a workload misses its target.

nnc is timed from outside, as a user would: the wall time of a long run less that of a one-step run, so shuffling,
gathering and book-keeping count. Each peer is tried on all cores and on one, and the fastest of them all is the
reference. "start" is the time to the end of the first epoch with an empty cache.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from workloads import Workload, load_suite, make_data, step_flops

HERE = Path(__file__).parent
START_TARGET = 2.0
PREDICT_TARGET = 1.3
LARGE_CONVOLUTIONAL = ("resnet", "dscnn", "unet", "wavenet")  # these gain nothing from one core, nor from JAX's scan
COMPILED = ("lenet", "resnet", "dscnn", "unet")  # elsewhere torch.compile takes too long to start, or loses
# With glibc's defaults the peers fault their large buffers in afresh at each step, which costs them up to 25%.
PEER_ENVIRONMENT = {"CXX": "g++", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(4 << 30)}


def time_peers(suite: Path, name: str, w: Workload) -> tuple[str, float, float]:
    """The fastest peer, its microseconds per step, and the quickest first epoch of any peer."""
    large = w.kind in LARGE_CONVOLUTIONAL
    peers = [*([] if large else ["jax-scan"]), "jax-jit", "torch", *(["torch-compile"] if w.kind in COMPILED else [])]
    cores = sorted(os.sched_getaffinity(0))
    runs = {}
    for peer in peers:
        for cpus in [cores] if large or step_flops(w) > 1e9 else [cores, cores[:1]]:
            pin = ["taskset", "-c", ",".join(map(str, cpus))]
            command = [*pin, sys.executable, "-B", str(HERE / "time_peer.py"), str(suite), name, peer]
            runs[f"{peer}/{len(cpus)}"] = json.loads(
                subprocess.check_output(command, env={**PEER_ENVIRONMENT, **os.environ})
            )
    best = min(runs, key=lambda peer: runs[peer]["step_us"])
    return best, runs[best]["step_us"], min(run["first_epoch_s"] for run in runs.values())


def time_nnc(nnc: str, w: Workload, flags: list[str], expected_us: float) -> tuple[float, float]:
    """Microseconds per step, and seconds to the end of the first epoch."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/data.npz", allow_pickle=False, **make_data(w, w.batches * w.batch))

        def wall(steps: int) -> float:
            output = Path(tempfile.mkdtemp(dir=folder)) / "w.safetensors"
            files = [f"--data={folder}/data.npz", "-o", str(output)]
            command = [nnc, "train", str(w.model), *w.flags, *files, f"--steps={steps}", "--quiet"]
            start = time.perf_counter()
            subprocess.run(
                command + flags,
                check=True,
                stdout=subprocess.DEVNULL,
                env={**os.environ, "NNC_CACHE_DIR": f"{folder}/cache"},
            )
            return time.perf_counter() - start

        first_epoch = wall(w.batches)
        fixed = statistics.median(wall(1) for _ in range(3))
        # A run should take 1.5 s. A short trial keeps it under about 3 s where nnc is far slower than expected.
        trial = max(1, round(0.075e6 / expected_us))
        trial_us = (wall(1 + trial) - fixed) / trial * 1e6
        steps = max(w.batches, round(1.5e6 / max(expected_us, trial_us / 2)))
        return (statistics.median(wall(1 + steps) for _ in range(3)) - fixed) / steps * 1e6, first_epoch


def compare_training(args: argparse.Namespace, name: str, w: Workload) -> tuple[float | None, list[str]]:
    """Prints a line, and returns nnc's speed-up and the targets that it misses."""
    target = args.target or w.target
    peer, peer_us, peer_start = time_peers(args.suite, name, w)
    line = f"{name:12} {peer:16}{peer_us:10.2f} us  start {peer_start:.2f} s  {step_flops(w) / 1e6:9.2f} MFLOP"
    if args.peers_only:
        print(line, flush=True)
        return None, []
    us, start = time_nnc(args.nnc, w, args.flags, peer_us / target)
    ratio = peer_us / us
    print(
        f"{line} | nnc {us:10.2f} us  {step_flops(w) / us / 1e3:4.0f} GFLOP/s  {ratio:5.2f}x of {target}x  start {start:.2f} s",
        flush=True,
    )
    short = [f"{name} {ratio:.2f}x of {target}x"] if ratio < target else []
    if peer_start / start < START_TARGET:
        short.append(f"{name} start {peer_start / start:.1f}x of {START_TARGET}x")
    return ratio, short


def compare_prediction(args: argparse.Namespace, name: str, w: Workload) -> tuple[float | None, list[str]]:
    """The same for a batch of predictions, from `nnc bench` and ONNX Runtime."""
    target = args.target or PREDICT_TARGET
    w = replace(w, batch=args.examples or w.batch)
    peer_us = float(
        subprocess.check_output([sys.executable, "-B", HERE / "time_onnxruntime.py", args.suite, name, str(w.batch)])
    )
    line = f"{name:12} onnxruntime {peer_us:10.2f} us  batch {w.batch:4}"
    if args.peers_only:
        print(line, flush=True)
        return None, []
    outputs = ",".join(re.findall(r"(?m)^output (\w+)", w.model.read_text()))
    us = json.loads(
        subprocess.check_output([args.nnc, "bench", w.model, *w.flags, *args.flags, "--outputs", outputs, "--json"])
    )["step_us"]
    ratio = peer_us / us
    print(f"{line} | nnc {us:10.2f} us  {ratio:5.2f}x of {target}x", flush=True)
    return ratio, [f"{name} {ratio:.2f}x of {target}x"] if ratio < target else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--nnc", default="build/nnc")
    parser.add_argument("--suite", type=Path, default=HERE / "suite")
    parser.add_argument("--precision", help="passed to nnc; the peers stay in float32")
    parser.add_argument("--target", type=float, help="in place of each workload's own")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument(
        "--predict", action="store_true", help="time a batch of predictions beside ONNX Runtime instead"
    )
    parser.add_argument("--examples", type=int, help="in the batch of --predict; as in training by default")
    args = parser.parse_args()
    args.flags = ["--precision", args.precision] if args.precision else []
    suite = load_suite(args.suite)
    compare = compare_prediction if args.predict else compare_training
    results = [compare(args, name, suite[name]) for name in args.names or suite]
    short = [miss for _, misses in results for miss in misses]
    if not args.peers_only:
        mean = statistics.geometric_mean(ratio for ratio, _ in results if ratio)
        print(f"geometric mean {mean:.2f}x; short: {', '.join(short) or 'none'}")
    sys.exit(bool(short))


if __name__ == "__main__":
    main()
