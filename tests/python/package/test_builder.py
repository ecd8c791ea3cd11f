"""Building graphs."""

import gc

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from tenon import ops

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
W = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def graph():
    return tenon.GraphBuilder()


def test_a_built_graph_runs_and_explains_like_a_loaded_one(each_backend, graph):
    x = graph.input("x", np.float32, ("batch", 3))
    y = graph.node("Relu", ops.Add(ops.MatMul(x, W), 1), name="last")
    graph.output("y", y, "float32", ("batch", 2))
    model = graph.build()
    assert repr(model) == "<tenon.Model (x: float32[batch, 3]) -> (y: float32[batch, 2])>"
    for rows in X, X[:1]:
        assert_allclose(model(rows), np.maximum(rows @ W + 1, 0))
    assert [(node.node, node.op, node.name) for node in model.explain(X)] == [
        (0, "MatMul", ""),
        (1, "Add", ""),
        (2, "Relu", "last"),
    ]
    with pytest.raises(tenon.InvalidArgumentError, match="'x'"):
        model(W)


def test_a_node_has_attributes_absent_inputs_and_several_outputs(graph):
    x = graph.input("x", "float32")
    values, indices = ops.TopK(x, [1], axis=0)
    left, right = ops.Split(x, [1, 2], axis=1)
    joined = ops.Concat([right, ops.Clip(left, max=0)], axis=1)
    results = graph.build(values=values, indices=indices, joined=joined).run({"x": X})
    assert {name: each.tolist() for name, each in results.items()} == {
        "values": [[1, 5, 3]],
        "indices": [[0, 1, 0]],
        "joined": [[-2, 3, 0], [5, -6, -4]],
    }


def test_an_input_with_a_preset_is_optional(graph):
    x, gain = graph.input("x"), graph.input("gain", "float32", (), preset=2)
    model = graph.build(y=ops.Mul(x, gain))
    assert [port.optional for port in model.inputs] == [False, True]
    assert_allclose(model(X), 2 * X)
    assert_allclose(model(X, gain=3), 3 * X)


def test_python_numbers_take_the_type_of_the_value_that_they_go_with(graph):
    x = graph.input("x", "float32")
    results = [
        ops.Add(ops.Cast(x, to="float16"), 1),
        ops.Add(ops.ArgMax(x), 1),
        ops.Add(ops.TopK(x, [1])[1], 1),
        ops.Mul(ops.Where(ops.And(ops.Less(x, 0), True), 0, x), 2),
        ops.Add(ops.ConstantOfShape(ops.Shape(x), value=np.ones(1, np.int8)), 1),
    ]
    with pytest.raises(tenon.InvalidArgumentError, match=r"int64 cannot hold 0\.5"):
        ops.Mul(ops.Shape(x), 0.5)
    model = graph.build(**{str(index): each for index, each in enumerate(results)})
    assert [each.dtype for each in model(X)] == ["float16", "int64", "int64", "float32", "int8"]


def test_a_constant_is_copied_unless_nothing_can_change_it(graph):
    array, loose, frozen = W.copy(), tenon.tensor(W), tenon.tensor(W).freeze()
    behind = tenon.as_tensor(array).freeze()
    model = graph.build(array=array, loose=loose, behind=behind, frozen=frozen)
    array[:] = 0
    assert all(np.array_equal(each, W) for each in model())
    assert not loose.frozen
    storages = [each.storage for each in model.describe().constants.values()]
    assert frozen.storage in storages and behind.storage not in storages


def test_a_constant_is_shared_on_request_and_kept_alive(graph):
    array = W.copy()
    address = array.ctypes.data
    model = graph.build(y=ops.MatMul(graph.input("x"), graph.constant(array, copy=False)))
    del array
    gc.collect()
    (constant,) = model.describe().constants.values()
    assert constant.numpy().ctypes.data == address
    assert_allclose(model(X), X @ W)


def test_an_op_may_be_defined_after_its_node(graph):
    attributes = {"i": 1, "f": 0.5, "s": "a", "ints": (1, 2), "fs": (1, 0.5), "ss": ("a", "b")}
    model = graph.build(y=graph.node("lab.Late", graph.input("x"), **attributes))
    with pytest.raises(tenon.Error, match=r"lab\.Late"):
        model(X)
    types = "int", "float", "string", "ints", "floats", "strings"
    seen = {}
    with (
        tenon.register_op("lab.Late", ["X"], attributes=map(tenon.Attribute, attributes, types)),
        tenon.register_kernel("lab.Late", lambda x, **given: seen.update(given) or x),
    ):
        assert_allclose(model(X), X)
    assert seen == attributes


def test_a_wrong_node_is_named_when_the_graph_is_planned(graph):
    x = graph.input("x")
    model = graph.build(y=graph.node("MatMul", x, x, name="square"))
    with pytest.raises(tenon.InvalidArgumentError, match="'square'"):
        model(X)


@pytest.mark.parametrize(
    ("misuse", "error", "text"),
    [
        (lambda g, x: g.input("x"), ValueError, "an input 'x' already"),
        (lambda g, x: g.input("y", shape=(-1,)), ValueError, "a name, or None"),
        (lambda g, x: g.input("y", shape="batch"), TypeError, "sequence of sizes"),
        (lambda g, x: g.input("y", shape=(1,) * 17), ValueError, "at most 16 axes"),
        (lambda g, x: g.input("y", "complex64"), tenon.UnsupportedError, "complex64"),
        (lambda g, x: [g.output("y", x), g.output("y", x)], ValueError, "an output 'y' already"),
        (lambda g, x: ops.Add(x, tenon.GraphBuilder().input("y")), ValueError, "another graph"),
        (lambda g, x: ops.Relu(x, axis=1), TypeError, "no parameter 'axis'"),
        (lambda g, x: ops.Relu(x, out=X.copy()), TypeError, "cannot write into an array"),
        (lambda g, x: ops.Reshape(x, [x, 1]), TypeError, "not known until it runs"),
        (lambda g, x: 1 if x else 0, TypeError, "if_"),
        (lambda g, x: g.node("lab.Late", x, outputs=-1), ValueError, "-1 outputs"),
        (lambda g, x: [g.build(), ops.Relu(x)], tenon.Error, "has been built"),
    ],
)
def test_a_misuse_is_named(graph, misuse, error, text):
    with pytest.raises(error, match=text):
        misuse(graph, graph.input("x", "float32"))
