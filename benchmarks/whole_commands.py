"""Times whole commands as a user runs them: the median of three runs with an empty cache, so compiling counts."""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RUNS = 3


def table(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.csv"
    header = ",".join([*(f"x{column}" for column in range(30)), "y"])
    np.savetxt(path, np.random.default_rng(0).standard_normal((rows, 31)), "%.6f", ",", header=header, comments="")
    return path


def tokens(folder: Path, rows: int, vocabulary: int, length: int, labels: tuple[int, ...]) -> Path:
    path, rng = folder / f"{rows}.npz", np.random.default_rng(0)
    np.savez(path, x=rng.integers(0, vocabulary, (rows, length)), y=rng.integers(0, 2, (rows, *labels)))
    return path


def jobs(folder: Path) -> Iterator[tuple[str, list[str | Path], Path]]:
    """A name, a model with its consts, and data."""
    for rows in 10_000, 100_000, 1_000_000:
        yield f"table, {rows:,} rows", [HERE / "commands/table.nn"], table(folder, rows)
    yield "deep", [HERE / "commands/deep.nn"], table(folder, 10_000)
    yield "embedding", [HERE / "commands/embedding.nn"], tokens(folder, 10_000, 4000, 20, ())
    yield "gpt, 24 blocks", [HERE / "shapes/gpt.nn", "--set=sizes=[65,64,4,24]"], tokens(folder, 64, 65, 64, (64,))


def measure(folder: Path, *command: str | Path) -> tuple[float, float]:
    """Seconds, and megabytes of peak resident memory. A child of this process would start with this one's peak."""
    report = folder / "time.txt"
    runs = []
    for _ in range(RUNS):
        timed = ["/usr/bin/time", "-f", "%e %M", "-o", report, *command]
        subprocess.run(timed, check=True, capture_output=True, env={**os.environ, "NNC_CACHE_DIR": ""})
        runs.append([float(figure) for figure in report.read_text().split()])
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nnc", default="build/nnc")
    nnc = parser.parse_args().nnc
    print(f"{'':24}{'train':>8}{'eval':>8}{'predict':>8}{'compile':>8}  memory for train")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, (title, model, data) in enumerate(jobs(folder)):
            weights = folder / f"{index}.safetensors"
            train, memory = measure(folder, nnc, "train", *model, "--data", data, "--epochs=1", "-o", weights)
            trained = [*model, "--weights", weights]
            score, _ = measure(folder, nnc, "eval", *trained, "--data", data)
            predict, _ = measure(folder, nnc, "predict", *trained, "--data", data, "-o", folder / "out.npy")
            build, _ = measure(folder, nnc, "compile", *trained, "-o", folder / "model.o")
            print(f"{title:24}{train:8.2f}{score:8.2f}{predict:8.2f}{build:8.2f}  {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
