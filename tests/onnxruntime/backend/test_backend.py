"""tenon.onnx_backend, under ONNX's own BackendTest."""

import re
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
import tenon
from onnx import TensorProto, helper
from tenon import onnx_backend

# docs/models.md gives the reasons.
MISSES = re.compile(
    r"dft_inverse|resize_downsample_scales_\w+_align_corners|maxunpool_export_with_output_shape"
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    r"|cast(like)?_FLOAT(16)?_to_U?INT4|attention_4d_causal_fp16_expanded"
    r"|logsoftmax_small_log_probability|sce_small_loss|bernoulli"
)
REFUSED = re.compile(
    "adagrad|adam|momentum|gradient|training|ai_onnx_ml|tfidf|image_decoder|flexattention"
    "|(?i:float4e2m1|int2)|string|strnorm|regex|_seq|_opt|attention_local_window_gqa_rank4_mask"
)


def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        suite = onnx.backend.test.BackendTest(onnx_backend).test_suite
    return [case for case in suite if case.id().endswith("_cpu")]


def test_onnxs_own_cases_pass_or_are_refused_or_are_known_misses(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_HOME", str(tmp_path))
    outcomes = {"passed": [], "refused": [], "missed": []}
    for case in all_cases():
        name = case.id().rpartition(".")[2]
        try:
            case.debug()
        except (tenon.UnsupportedError, unittest.SkipTest):
            outcomes["refused"].append(name)
        except Exception as error:
            outcomes["missed"].append(f"{name}: {error}")
        else:
            outcomes["passed"].append(name)
    print({outcome: len(names) for outcome, names in outcomes.items()})
    assert [name for name in outcomes["refused"] if not REFUSED.search(name)] == []
    assert [name for name in outcomes["missed"] if not MISSES.match(name[5:])] == []
    assert len(outcomes["refused"]) < len(outcomes["passed"]) / 10
    assert "test_resnet50_cpu" in outcomes["passed"]


def test_a_model_takes_inputs_in_each_form_and_gives_outputs_by_name():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
    )
    x, prepared = np.float32([1, -2]), onnx_backend.prepare(model, "reference")
    assert prepared.backend == "reference"
    for inputs in x, [x], {"x": x}:
        np.testing.assert_equal(prepared.run(inputs)["y"], -x)
    np.testing.assert_equal(onnx_backend.run_model(model, [x])[0], -x)


def test_a_node_runs_alone_with_absent_inputs_and_an_old_opset():
    x = np.float32([-3, 0, 3])
    clip = helper.make_node("Clip", ["x", "", "most"], ["y"])
    np.testing.assert_equal(onnx_backend.run_node(clip, [x, np.float32(1)])[0], [-3, 0, 1])
    old = helper.make_node("Clip", ["x"], ["y"], min=-1.0)
    np.testing.assert_equal(onnx_backend.run_node(old, [x], opset_version=6)[0], [-1, 0, 3])
    cast = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.INT4)
    (y,) = onnx_backend.run_node(cast, [x], outputs_info=[(None, (3,))])
    assert (y.dtype.name, y.astype(int).tolist()) == ("int4", [-3, 0, 3])


def test_devices_are_cpu_and_the_backends_that_start():
    assert all(map(onnx_backend.supports_device, ["CPU", "CPU:0", "onednn", "reference"]))
    assert not onnx_backend.supports_device("CUDA")
    with pytest.raises(tenon.NotFoundError, match="CUDA"):
        onnx_backend.prepare(onnx.ModelProto(), "CUDA")
