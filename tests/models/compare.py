"""Runs a model with the tenon command and with ONNX Runtime, and compares their outputs."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

BUILD = Path(os.environ["TENON_BUILD_DIR"])
TOLERANCE = 1e-4  # of the largest output value


def open_peer(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or AVX2 saturates
    # Its own rewrites would make it a weaker witness for ours.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options)


def run_peer(model, inputs):
    return open_peer(model).run(None, inputs)


def run_tenon(model, inputs, *options, tree=BUILD):
    """Returns the outputs and the JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        command = [tree / "bin/tenon", "run", model, "-o", folder, "--json", "--explain", *options]
        for index, (name, array) in enumerate(inputs.items()):
            np.save(f"{folder}/{index}.npy", array)
            command += ["-i", f"{name}={folder}/{index}.npy"]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(tree / "lib")}
        report = json.loads(subprocess.check_output(command, env=environment))
        return [np.load(output["file"]) for output in report["outputs"]], report


def assert_agree(label, outputs, expected):
    for got, wanted in zip(outputs, expected, strict=True):
        assert got.dtype == wanted.dtype, f"{label}: {got.dtype}, not {wanted.dtype}"
        assert got.shape == wanted.shape, f"{label}: {got.shape}, not {wanted.shape}"
        largest = np.abs(wanted.astype(np.float64)).max()
        error = np.abs(got.astype(np.float64) - wanted).max() / largest
        print(f"{label}: the error is {error:.1e} of the largest value")
        assert error <= TOLERANCE, label
