"""A shipped model agrees with ONNX Runtime on both GPU backends, and only host-only ops fall back.

It prints what a warm run costs, or a step of decoding, as the Level Zero test driver counts that.
The arguments are as for shipped.py.
"""

import ctypes
import os
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from shipped import CAPACITY, compare, inputs_of, is_decoder, tenon

NEW_TOKENS = {"level_zero": 2, "opencl": 2}
WARM_RUN = 4  # the first uploads the weights, the second is remembered, and the third recorded
SMALL_BYTES = 8192  # for positions, sizes and masks
HAS_HOST_ONLY_OPS = {"piper"}  # whose operands cross, and are waited for
CONTROL = Path(__file__).parents[1] / "level_zero_driver/control.h"


def read_counters():
    names = re.findall(r"^  X\((\w+)", CONTROL.read_text(), re.MULTILINE)
    driver = ctypes.CDLL(os.environ["ZE_TEST_DRIVER"])
    values = (ctypes.c_uint64 * len(names)).in_dll(driver, "test_driver_control")
    return Counter(dict(zip(names, values, strict=True)))


def cost_of(run, inputs):
    """With the bytes that had to cross."""
    before = read_counters()
    results = run(inputs).values()
    tenon.to_host(*results)
    outputs = [np.asarray(output) for output in results]
    cost = read_counters() - before
    cost["input_bytes"] = sum(each.nbytes for each in inputs.values())
    cost["output_bytes"] = sum(each.nbytes for each in outputs)
    return cost


def cold_and_warm_costs(path, inputs):
    if not is_decoder(inputs):
        model = tenon.load_model(path)
        costs = [cost_of(model.run, inputs) for _ in range(WARM_RUN)]
        return costs[0], costs[-1]
    decoder = tenon.load_model(path, cache_capacity=CAPACITY).variables()
    feeds = {port.name: inputs[port.name] for port in decoder.inputs if not port.optional}
    cold = cost_of(decoder.run, feeds)
    feeds["input_ids"] = feeds["input_ids"][:, -1:]
    cost_of(decoder.run, feeds)
    return cold, cost_of(decoder.run, feeds)


def main(name, command):
    path = Path(shlex.split(command)[2])
    with tenon.backend("level_zero"):
        cold, warm = cold_and_warm_costs(path, inputs_of(name))
    stored = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    share = (cold["upload_bytes"] - cold["input_bytes"]) / stored
    warm["replayed"] = warm["launches"] - warm["appended_launches"]
    figures = [
        f"{warm[key]:,}"
        for key in ("launches", "replayed", "waits", "upload_bytes", "download_bytes")
    ]
    print(f"| `{name}` | {share:.2f} | {' | '.join(figures)} |", flush=True)
    assert share < 1.25, "its weights cross twice, or widened"
    assert warm["download_bytes"] <= warm["output_bytes"] + SMALL_BYTES, "its cache comes back"
    allowed = stored // 100 if name in HAS_HOST_ONLY_OPS else SMALL_BYTES
    assert warm["upload_bytes"] <= warm["input_bytes"] + allowed, "its weights cross again"
    assert warm["waits"] == 1 or name in HAS_HOST_ONLY_OPS, "it waits before its end"
    compare(name, path, NEW_TOKENS)


if __name__ == "__main__":
    main(*sys.argv[1:])
