"""The rows that the plugin's own convolutions need, to be kept beside oneDNN's."""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import BUILD, ROOT, Figures, Row, interleave

PLUGIN = ROOT / "build/onednn3-plugin/lib/tenon/plugins/onednn.so"
# The input's shape, and the window's side.
LAYERS = (
    ((144, 56, 56), 3),
    ((384, 14, 14), 3),
    ((240, 28, 28), 5),
    ((960, 7, 7), 5),
    ((192, 28, 28), 7),
    ((256, 500), 31),
)
REPEATS = 24


def write_model(path: Path, shape: tuple[int, ...], window: int) -> None:
    """Depthwise layers with ReLU6, enough of them for the two changes of layout not to count."""
    import onnx
    from onnx import helper, numpy_helper

    random = np.random.default_rng(0)
    channels, axes = shape[0], len(shape) - 1
    constants = {"low": np.array(0), "high": np.array(6)}
    nodes = []
    for i in range(REPEATS):
        constants[f"w{i}"] = random.standard_normal((channels, 1, *[window] * axes)) / window
        constants[f"b{i}"] = random.random(channels)
        inputs = [f"x{i}", f"w{i}", f"b{i}"]
        nodes += [
            helper.make_node(
                "Conv", inputs, [f"y{i}"], group=channels, pads=[window // 2] * 2 * axes
            ),
            helper.make_node("Clip", [f"y{i}", "low", "high"], [f"x{i + 1}"]),
        ]
    ports = [[helper.make_tensor_value_info(f"x{i}", 1, (1, *shape))] for i in (0, REPEATS)]
    tensors = [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "depthwise", *ports, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def time_model(*arguments: object) -> Figures:
    command = [BUILD / "bin/tenon", "bench", f"--plugin={PLUGIN}", "--runs=100", "--json"]
    environment = {**os.environ, "LD_LIBRARY_PATH": str(ROOT / "build/onednn3/lib")}
    words = [str(word) for word in (*command, *arguments)]
    done = subprocess.run(words, stdout=subprocess.PIPE, env=environment, check=True)
    return {"us": json.loads(done.stdout)["median_ms"] * 1e3 / REPEATS}


def rows(threads: int, rounds: int) -> Iterator[Row]:
    path = BUILD / "depthwise.onnx"
    for shape, window in LAYERS:
        write_model(path, shape, window)
        sizes = "x".join(map(str, shape))
        turn = partial(time_model, path, f"-ifloat32:1x{sizes}", f"--threads={threads}")
        turns = {on: partial(turn, f"--flag=onednn.library_only={on}") for on in ("false", "true")}
        own, other = interleave(turns, rounds).values()
        work = f"Depthwise, {window} wide, with ReLU6, on {sizes}"
        yield Row(work, "µs", own["us"], "oneDNN 3", other["us"], 0.83)
