"""A published model agrees with ONNX Runtime, on vector code and on the core ops alone.

The arguments are the model's name and the command that get_model.py printed for it.
"""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from compare import BUILD, assert_agree, run_peer, run_tenon
from get_model import MODELS

HEAVY_OPS = {"MatMul", "Gemm", "Conv"}
SIZES = ((1, 37), (3, 8))  # batch and length; neither is what the model was exported with
SMALL_MODELS = {"minilm", "resnet18"}  # quick enough for the reference kernels


def assert_on_vector_code(nodes):
    heavy = [node for node in nodes if node["op"] in HEAVY_OPS]
    assert heavy
    for node in heavy:
        assert node["backend"] == "onednn", node
        assert node["implementation"], node
        assert "ref" not in node["implementation"], node
    print(f"{len(heavy)} heavy nodes run on:", *sorted({node["implementation"] for node in heavy}))


def assert_not_decomposed(nodes):
    assert not {"Erf", "Tanh", "Pow"} & {node["op"] for node in nodes}


def copy_without_onednn(tree):
    for folder in "bin", "lib":
        ignored = shutil.ignore_patterns("onednn.so", "level_zero.so", "opencl.so")
        shutil.copytree(BUILD / folder, tree / folder, symlinks=True, ignore=ignored)


def main(name, command):
    model = shlex.split(command)[2]
    for batch, length in SIZES:
        inputs = MODELS[name].inputs(batch, length)
        outputs, report = run_tenon(model, inputs, "--backend", "onednn")
        assert_agree(f"{name}, batch {batch}, on onednn", outputs, run_peer(model, inputs))
        assert_on_vector_code(report["nodes"])
        assert_not_decomposed(report["nodes"])

    inputs = MODELS[name].inputs(*SIZES[0])
    core = "--plugin", BUILD / "tests/fixtures/core.so", "--backend", "core", "--no-fallback"
    outputs, _ = run_tenon(model, inputs, *core)
    assert_agree(f"{name} on the core ops alone", outputs, run_peer(model, inputs))

    if name in SMALL_MODELS:
        with tempfile.TemporaryDirectory(dir=BUILD) as tree:
            copy_without_onednn(Path(tree))
            outputs, report = run_tenon(model, inputs, tree=Path(tree))
        assert list(report["placement"]) == ["reference"], report["placement"]
        assert_agree(f"{name} without onednn.so", outputs, run_peer(model, inputs))


if __name__ == "__main__":
    main(*sys.argv[1:])
