"""The least time that this machine could take for some work."""

import json
import math
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from harness import MODEL_FOLDER, Figures, interleave, program, run_together

# How many times as many multiply-adds as in float32, by the first flag that the processor has.
RATES = {
    "int8": {"amx_int8": 32, "avx512_vnni": 4, "avx_vnni": 4, "avx2": 4 / 3},
    "bfloat16": {"amx_bf16": 16, "avx512_bf16": 2},
    "float32": {},
}


@cache
def processor_flags() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


@cache
def peaks(threads: int) -> Figures:
    """Of all the threads together, at their best: multiply-adds and bytes in a millisecond."""
    turn = {"all": lambda: run_together(*[[program("limits")]] * threads)}
    return {name: threads * each for name, each in interleave(turn, 5, max)["all"].items()}


def least_ms(products: float, arithmetic: str, threads: int, *, only_avx2: bool = False) -> float:
    rate = next((n for flag, n in RATES[arithmetic].items() if flag in processor_flags()), 1)
    return products / (rate * peaks(threads)["avx2" if only_avx2 else "widest"])


def products_of(op: str, inputs: list[list[int]], output: list[int]) -> int:
    if op in {"Conv", "ConvInteger"}:
        return math.prod(output) * math.prod(inputs[1][1:])
    if op == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if op in {"MatMul", "MatMulInteger", "MatMulNBits", "Gemm"}:
        return math.prod(output) * inputs[0][-1]
    return 0


@cache
def multiply_adds(model: str, inputs: Path) -> int:
    """Of its products and convolutions as they are defined, from the shapes in ONNX Runtime's
    profile. Winograd's form needs fewer, so a share can pass 100%."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # which hides shapes
    options.enable_profiling = True
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(MODEL_FOLDER / f"{model}.onnx", options)
        session.run(None, dict(np.load(inputs)))
        events = json.loads(Path(session.end_profiling()).read_text())

    def shapes(ports: list[dict[str, list[int]]]) -> list[list[int]]:
        return [shape for port in ports for shape in port.values()]

    nodes = [event["args"] for event in events if event.get("args", {}).get("output_type_shape")]
    return sum(
        products_of(n["op_name"], shapes(n["input_type_shape"]), shapes(n["output_type_shape"])[0])
        for n in nodes
    )
