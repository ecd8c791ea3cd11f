"""MiniLM on build/matmul.so agrees with ONNX Runtime, and --explain shows the backend's share.

The arguments are Tenon's prefix and the command that get_model.py printed.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from compare import assert_agree, run_peer, run_tenon
from get_model import MODELS

OPTIONS = ("--plugin", "build/matmul.so", "--backend", "matmul")
LAYERS = 6
PRODUCTS_IN_A_LAYER = 8  # four projections, two in attention, two in the feed-forward block


def main(prefix, command):
    arguments = shlex.split(command)[1:]
    model = arguments[1]
    inputs = MODELS["minilm"].inputs(2, 9)
    outputs, report = run_tenon(model, inputs, *OPTIONS, tree=Path(prefix))
    assert_agree("minilm on matmul", outputs, run_peer(model, inputs))

    share = LAYERS * PRODUCTS_IN_A_LAYER
    assert report["placement"]["matmul"] == share, report["placement"]
    for node in report["nodes"]:
        if node["placement"] == "kernel":
            is_product = node["op"] == "MatMul"
            assert (node["backend"] == "matmul") == is_product, node
            assert node["fallback"] != is_product, node

    text = subprocess.check_output(["tenon", *arguments, *OPTIONS, "--explain"], text=True)
    assert f"matmul runs {share} of them" in text.splitlines(), text
    print("placement:", report["placement"])


if __name__ == "__main__":
    main(*sys.argv[1:])
