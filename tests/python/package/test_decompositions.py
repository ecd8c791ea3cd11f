"""Ops that run as other ops."""

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from tenon import ops

X = np.array([[-1, 0, 2]], np.float32)


def test_a_schema_says_whether_its_op_is_core_or_decomposes():
    assert (ops.Mul.schema.core, ops.Mul.schema.decomposes) == (True, False)
    assert (ops.Softmax.schema.core, ops.Softmax.schema.decomposes) == (False, True)
    for bundled in "reference", "onednn", "level_zero":
        assert not [each.op for each in tenon.kernels() if each.plugin == bundled and each.outdated]


def test_a_candidate_may_be_the_decomposition(toy):
    with tenon.backend(toy):
        (chosen,) = (each for each in ops.Neg.explain(X) if each.chosen)
    assert chosen.decomposed and not chosen.fallback


def test_a_decomposition_is_a_model():
    model = ops.Softmax.decomposition(X, axis=1)
    assert "Exp" in {node.op for node in model.describe().nodes}
    assert_allclose(model(X), ops.Softmax(X, axis=1), rtol=1e-6)
    with pytest.raises(tenon.UnsupportedError, match="no decomposition"):
        ops.Mul.decomposition(X, X)


def affine(x, bias, gain):
    scaled = ops.Mul(x, gain / x.shape[-1])
    return scaled if bias is None else ops.Add(scaled, bias)


def test_an_op_in_python_needs_no_kernel_if_it_decomposes(each_backend):
    inputs = ["X", tenon.Port("B", optional=True)]
    with (
        tenon.register_op("lab.Affine", inputs, attributes={"gain": 3.0}, decompose=affine),
        tenon.backend(fallback=False),
    ):
        assert ops.lab.Affine.schema.decomposes
        assert ops.lab.Affine(X).tolist() == [[-1, 0, 2]]
        assert ops.lab.Affine(X, X, gain=6).tolist() == [[-3, 0, 6]]
        graph = tenon.GraphBuilder()
        model = graph.build(y=ops.lab.Affine(graph.input("x"), gain=6))
        assert model(X).tolist() == [[-2, 0, 4]]
        assert model.explain(X)[0].placement == "decomposed"


def test_a_piece_may_be_an_op_in_python_with_several_outputs():
    with (
        tenon.register_op("lab.Pair", ["X"], ["A", "B"], infer=lambda x: [x, x]),
        tenon.register_kernel("lab.Pair", lambda x: (x + 1, x * 2)),
        tenon.register_op("lab.Swap", ["X"], ["A", "B"], decompose=lambda x: ops.lab.Pair(x)[::-1]),
    ):
        assert [each.tolist() for each in ops.lab.Swap(X)] == [[[-2, 0, 4]], [[0, 1, 3]]]


def test_a_decomposition_may_compute_its_constants_with_ops():
    with tenon.register_op("lab.Own", ["X"], decompose=lambda x: ops.Add(x, ops.Neg(X))):
        assert ops.lab.Own(X).tolist() == [[0, 0, 0]]
        graph = tenon.GraphBuilder()
        assert graph.build(y=ops.lab.Own(graph.input("x")))(X).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x: 1 / 0, "division by zero"),
        (lambda x: None, "gave None"),
        (ops.Transpose, r"its output 0 is float32\[3, ?1\]"),
        (lambda x: ops.MatMul(x, x), "MatMul"),
        (lambda x: ops.lab.Wrong(x), r"lab\.Wrong"),
    ],
)
def test_a_decomposition_that_fails_says_why(function, text):
    with (
        tenon.register_op("lab.Wrong", ["X"], decompose=function),
        pytest.raises(tenon.Error, match=text),
    ):
        ops.lab.Wrong(X)


def test_a_kernel_serves_the_calls_that_a_decomposition_declines():
    def decline(x):
        raise NotImplementedError("not this shape")

    with (
        tenon.register_op("lab.Picky", ["X"], decompose=decline),
        tenon.register_kernel("lab.Picky", np.negative, backend="reference"),
        tenon.backend("onednn"),
    ):
        assert ops.lab.Picky(X).tolist() == [[1, 0, -2]]
