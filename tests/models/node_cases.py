"""ONNX's own node cases: those that 1.22 ships, and those that the newest release generates.

Every case is either passed or listed here with its reason, so a new refusal fails this test.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import onnx
from compare import BUILD
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

SHIPPED = Path(sys.prefix, "onnx-1.22/onnx/backend/test/data/node")
PLAIN_TYPES = {TensorProto.BOOL, TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE} | {
    TensorProto.DataType.Value(f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)
}
NARROW_TYPES = {
    number for name, number in TensorProto.DataType.items() if re.match("FLOAT8|U?INT4", name)
} | {TensorProto.BFLOAT16}
OUT_OF_SCOPE = re.compile("training|bernoulli|image_decoder|tfidf")
# docs/models.md gives the reasons.
MISSES = (
    r"dft_inverse|resize_downsample_scales_\w+_align_corners|maxunpool_export_with_output_shape"
)
LATER_MISSES = (
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    r"|cast(like)?_FLOAT(16)?_to_U?INT4|attention_4d_causal_fp16_expanded"
    r"|logsoftmax_small_log_probability.*_expanded"
)
# These ask for the digits of log(1 + x) where x is below the type's precision.
ONLY_ON_REFERENCE = r"|logsoftmax_small_log_probability|sce_small_loss"
BACKENDS = {
    "reference": [],
    "onednn": [],
    "core": ["--plugin", BUILD / "tests/fixtures/core.so"],
}


def types_of(case):
    """Those of its ports, with 0 for what is no tensor. None if it is of another domain."""
    graph = onnx.load(case / "model.onnx").graph
    if any(node.domain for node in graph.node) or OUT_OF_SCOPE.search(case.name):
        return None
    return {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}


def write_case(case, folder):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    if (case.rtol, case.atol) != (1e-3, 1e-7):
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
        for index, value in enumerate(values):
            if hasattr(value, "dtype"):
                value = numpy_helper.from_array(value)
            if isinstance(value, TensorProto):
                onnx.save_tensor(value, folder / f"test_data_set_0/{kind}_{index}.pb")


def not_passed(folder, backend):
    """The failed cases and the skipped ones, each with its message."""
    command = [BUILD / "bin/tenon", "check", "--onnx", folder, "--json", "--backend", backend]
    done = subprocess.run(command + BACKENDS[backend], capture_output=True, check=False)
    report = json.loads(done.stdout)
    return [
        {
            case["name"].partition("/")[2]: case["message"]
            for case in report["cases"]
            if case["outcome"] == outcome
        }
        for outcome in ("failed", "skipped")
    ]


def check(label, folder, misses):
    types = {case.name: types_of(case) for case in folder.iterdir()}
    plain = {name for name, used in types.items() if used and used <= PLAIN_TYPES}
    wanted = {name for name, used in types.items() if used and used <= PLAIN_TYPES | NARROW_TYPES}
    assert len(plain) > 1400
    unexpected = []
    for backend in BACKENDS:
        failed, skipped = not_passed(folder, backend)
        missed = wanted & {*failed, *(skipped if backend == "reference" else ())}
        unexpected += [
            f"{label} on {backend}: {name}: {failed.get(name) or skipped[name]}"
            for name in sorted(missed)
            if not re.search(misses + ONLY_ON_REFERENCE * (backend != "reference"), name)
        ]
        if backend == "reference":
            narrow = wanted - plain
            print(f"{label}: {len(plain - missed)} of {len(plain)} plain cases pass,", end=" ")
            print(f"and {len(narrow - missed)} of {len(narrow)} with narrow types")
    return unexpected


def main():
    unexpected = check("ONNX 1.22", SHIPPED, MISSES)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in collect_testcases():
            write_case(case, Path(folder, case.name))
        unexpected += check(f"ONNX {onnx.__version__}", Path(folder), MISSES + LATER_MISSES)
    assert not unexpected, "\n".join(unexpected)


if __name__ == "__main__":
    main()
