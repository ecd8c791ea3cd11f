"""What a graph is made of, its shapes, and where it would run."""

import gc

import numpy as np
import pytest
import tenon
from tenon import TensorSpec, ops

X = np.ones((2, 3), np.float32)


def model_of(function, dtype="float32", shape=("batch", 3)):
    graph = tenon.GraphBuilder()
    return graph.build(y=function(graph.input("x", dtype, shape)))


def test_a_description_has_nodes_attributes_and_constants():
    info = model_of(lambda x: ops.Softmax(ops.Clip(x, max=6), axis=0)).describe()
    gc.collect()  # it outlives its model
    clip, softmax = info.nodes
    ((six, constant),) = info.constants.items()
    assert (clip.op, clip.inputs, constant.item()) == ("Clip", (info.inputs[0], None, six), 6)
    assert softmax == tenon.Node("Softmax", "", clip.outputs, info.outputs, {"axis": 0}, (), 0)


def test_a_description_has_bodies():
    graph = tenon.GraphBuilder()
    x, flag = graph.input("x"), graph.input("flag")
    rows = graph.scan(
        lambda row: graph.if_(flag, lambda: ops.Neg(row), lambda: row), over=[x], axes=[1]
    )
    info = graph.build(rows=rows).describe()
    (scan,) = info.nodes
    assert (scan.op, scan.inputs, scan.captures) == ("Scan", info.inputs, 1)
    assert scan.attributes == {"scanned": 1, "axes": (1, 0), "directions": (0, 0)}
    (branch,) = scan.bodies[0].nodes
    assert [[node.op for node in body.nodes] for body in branch.bodies] == [["Neg"], []]


def test_a_loaded_model_is_described_and_inferred(files):
    model = tenon.load_model(files.model)
    info, specs = model.describe(), model.infer_values(stand_in=5)
    conv = next(node for node in info.nodes if node.op == "Conv")
    assert specs[conv.inputs[1]].shape == info.constants[conv.inputs[1]].shape
    assert specs[info.outputs[0]] == TensorSpec("float32", (5, 4))


def test_inference_runs_nothing():
    model = model_of(lambda x: ops.Transpose(ops.Sin(x)))
    with tenon.register_kernel("Sin", lambda x: 1 / 0):
        assert model.infer() == {"y": ("float32", (3, 1))}
        assert model.infer({"x": X}) == {"y": ("float32", (3, 2))}
        assert model.infer({"x": TensorSpec(np.float32, (10**9, 3))})["y"].shape == (3, 10**9)


def test_what_only_a_run_can_tell_is_none():
    assert model_of(ops.NonZero).infer() == {"y": None}
    assert model_of(ops.Relu, None, None).infer() == {"y": None}


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"inputs": {"z": X}}, TypeError, "no input 'z'"),
        ({"inputs": {"x": (2, 3)}}, TypeError, "TensorSpec"),
        ({"inputs": X}, TypeError, "maps the names"),
        ({"inputs": {"x": X.T}}, ValueError, "'x'"),
        ({"stand_in": -1}, ValueError, "stand in"),
    ],
)
def test_a_wrong_question_is_named(arguments, error, text):
    model = model_of(ops.Relu)
    for ask in model.infer, model.advise:
        with pytest.raises(error, match=text):
            ask(**arguments)


def test_advice_goes_on_past_a_node_that_no_kernel_takes(toy):
    model = model_of(lambda x: ops.Neg(ops.Sqrt(ops.Relu(x))))
    with tenon.backend(toy, fallback=False):
        assert [node.placement for node in model.advise()] == ["kernel", "nowhere", "decomposed"]
    with tenon.backend(toy):
        assert [node.fallback for node in model.advise()] == [False, True, False]


def test_the_pieces_of_a_plan_name_their_node(toy):
    model = model_of(lambda x: ops.Neg(ops.Relu(x)))
    with tenon.backend(toy):
        assert model.explain(X)[1].placement == "decomposed"
        (piece,) = model.explain_pieces(X)
    assert (piece.op, piece.backend, piece.node, piece.depth) == ("Mul", "toy", 1, 1)


def test_an_explanation_shows_the_copies_that_a_strided_view_costs():
    with tenon.register_kernel("Sin", np.sin):
        _, sin = model_of(lambda x: ops.Sin(ops.Transpose(x))).explain(X)
    assert sin.copies and sin.copied_bytes == X.nbytes
