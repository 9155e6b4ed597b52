"""Prints ONNX Runtime's microseconds per forward call, with I/O binding, on the better of one and two threads.

    time_onnxruntime.py SUITE NAME BATCH

The model is PyTorch's export. About 1.5 us of each call is the Python binding.
"""

import io
import sys
import timeit
import warnings
from pathlib import Path

import onnxruntime
import torch

from families import Data, Net
from workloads import load_suite, make_data


def export(net: Net, inputs: Data) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        net,
        tuple(map(torch.from_numpy, inputs.values())),
        file,
        dynamo=False,
        input_names=list(inputs),
        output_names=["y"],
    )
    return file.getvalue()


def microseconds(model: bytes, inputs: Data, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    runner = onnxruntime.InferenceSession(model, options)
    binding = runner.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y")
    calls, seconds = timeit.Timer(lambda: runner.run_with_iobinding(binding)).autorange()
    return seconds / calls * 1e6


def main() -> None:
    warnings.simplefilter("ignore")
    suite, name, batch = sys.argv[1:]
    w = load_suite(Path(suite))[name]
    inputs = make_data(w, int(batch))
    inputs.pop("y", None)
    model = export(w.family.in_torch(w), inputs)
    print(f"{min(microseconds(model, inputs, threads) for threads in (1, 2)):.2f}")


if __name__ == "__main__":
    main()
