"""The rows of the Python package. Run by itself, it takes one side's turn and prints its time."""

import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import BUILD, ROOT, Figures, Row, command, interleave

CALLS = 20_000
RUNS = 40
LENGTH = 16  # tokens: the shorter the model's run, the more the package's own cost shows

sys.path[:0] = [str(BUILD / "python"), str(ROOT / "scripts")]


def time_add(side: str) -> Figures:
    """Each library adds tensors of its own, into a new one."""
    if side == "torch":
        import torch

        statement, names = "torch.add(a, a)", {"torch": torch, "a": torch.ones(1)}
    else:
        import tenon

        statement, names = "tenon.ops.Add(a, a)", {"tenon": tenon, "a": tenon.tensor([1], "f4")}
    seconds = timeit.repeat(statement, globals=names, number=CALLS, repeat=9)
    return {"ns": statistics.median(seconds) / CALLS * 1e9}


def time_model(path: str, *files: str) -> Figures:
    """From NumPy arrays to a NumPy array, timed as `tenon bench` times its warm runs."""
    import tenon

    model = tenon.load_model(path)
    inputs = {name: np.load(file) for name, file in (each.split("=", 1) for each in files)}
    times = []
    with tenon.backend("onednn", threads=1):
        for _ in range(1 + RUNS):
            start = time.perf_counter()
            model(**inputs).numpy()
            times.append(time.perf_counter() - start)
    return {"ms": statistics.median(times[1:]) * 1e3}


def time_model_in_c(path: Path, files: list[str]) -> Figures:
    words = [BUILD / "bin/tenon", "bench", path, "--backend", "onednn", "--threads", "1", "--json"]
    words += ["--runs", str(RUNS), *(f"--input={each}" for each in files)]
    return {"ms": json.loads(subprocess.check_output(words))["median_ms"]}


def rows(rounds: int) -> Iterator[Row]:
    from get_model import write_inputs

    turn = partial(command, sys.executable, __file__)
    own, peer = interleave(
        {side: turn("add", side) for side in ("tenon", "torch")}, rounds
    ).values()
    yield Row("One-element float32 Add", "ns", own["ns"], "PyTorch", peer["ns"], 0.5)

    path = Path(os.environ["TENON_MODELS"], "minilm.onnx")
    files = write_inputs("minilm", BUILD, 1, LENGTH)
    sides = {"python": turn("model", path, *files), "c": partial(time_model_in_c, path, files)}
    own, peer = interleave(sides, 3 * rounds, min).values()
    yield Row(f"MiniLM, {LENGTH} tokens, 1 thread", "ms", own["ms"], "from C", peer["ms"], 1.02)


if __name__ == "__main__":
    print(json.dumps({"add": time_add, "model": time_model}[sys.argv[1]](*sys.argv[2:])))
