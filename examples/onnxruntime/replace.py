"""Replaces a plugin while an ONNX Runtime session goes on serving.

    python replace.py BUILD/examples/hot

That folder has two builds of examples/hot/median.c, of which the second is much faster.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import onnxruntime
import tenon
import tenon.onnxruntime


def open_session() -> onnxruntime.InferenceSession:
    """One whose model has the plugin's own op."""
    graph = tenon.GraphBuilder()
    model = graph.build(y=tenon.ops.demo.Median(graph.input("x", "float32", ["count"])))
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/median.onnx")
        return onnxruntime.InferenceSession(
            f"{folder}/median.onnx", providers=["TenonExecutionProvider"]
        )


def main(plugins: Path) -> None:
    tenon.onnxruntime.register()
    tenon.load_plugin(plugins / "median_slow.so")
    session = open_session()
    values = np.random.default_rng().permutation(5001).astype(np.float32)
    answers: list[np.ndarray] = []
    done = threading.Event()

    def serve() -> None:
        while not done.is_set():
            answers.append(session.run(None, {"x": values})[0])

    def report() -> None:
        before, start = len(answers), time.monotonic()
        while len(answers) < before + 20:
            time.sleep(0.1)
        rate = (len(answers) - before) / (time.monotonic() - start)
        (plugin,) = (p for p in tenon.plugins() if (p.name, p.state) == ("median", "loaded"))
        print(f"median {plugin.version} gives {answers[-1]:g}, {rate:,.0f} times a second")

    server = threading.Thread(target=serve)
    server.start()
    report()
    tenon.replace_plugin(plugins / "median_fast.so")
    report()
    done.set()
    server.join()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
