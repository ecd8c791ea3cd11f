"""Calling ops."""

import inspect
import pickle
import pydoc
import rlcompleter

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose, assert_array_equal
from tenon import ops

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_an_op_takes_arrays_and_tensors(each_backend):
    for _ in range(2):  # the first call learns the schema, and the second goes directly
        assert_allclose(ops.MatMul(X, tenon.tensor(X.T)), X @ X.T)


def test_inputs_and_attributes_come_by_name():
    assert_array_equal(ops.Clip(X, max=2), np.minimum(X, 2))
    assert_array_equal(ops.Transpose(X, perm=[1, 0]), X.T)
    assert_array_equal(ops.Concat(X, X, X, axis=1), np.hstack([X, X, X]))
    assert_allclose(ops.LeakyRelu(-X, alpha=2), -2 * X)
    assert ops.Gelu(X, approximate="tanh").tolist() != ops.Gelu(X).tolist()
    assert ops.ConstantOfShape([2], value=np.array([7], np.int32)).tolist() == [7, 7]


def test_python_numbers_take_the_type_of_their_company():
    assert ops.Add(X, 1).dtype == ops.Mul(0.5, X).dtype == "float32"
    assert ops.Add(1, 0.5).item() == 1.5
    assert ops.Add([1, 2], [0.5, 1]).tolist() == ops.Add([0.5, 1], [1, 2]).tolist() == [1.5, 3]
    assert ops.Reshape(X, [3, -1]).shape == (3, 2)
    assert ops.Reshape(np.ones(1), []).shape == ()


@pytest.mark.parametrize("number", [0.5, 300, -1, float("nan")])
def test_a_number_that_does_not_fit_is_refused(number):
    with pytest.raises(tenon.InvalidArgumentError, match="uint8 cannot hold"):
        ops.Add(np.ones(1, np.uint8), number)


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("float16", 70000), ("float32", -1e39), ("bfloat16", 1e39), ("int64", 2**70)],
)
def test_a_number_beyond_the_range_is_refused(dtype, number):
    with pytest.raises(tenon.InvalidArgumentError, match=f"{dtype} cannot hold"):
        ops.Add(tenon.tensor([1], dtype), number)


def test_an_infinite_or_a_tiny_number_is_taken():
    assert ops.Add(np.ones(2, np.float16), [-np.inf, 1e-20]).tolist() == [-np.inf, 1]


def test_a_list_of_arrays_is_the_inputs_of_an_op_that_takes_many():
    assert ops.Concat([X, tenon.tensor(X)], axis=0).tolist() == np.concatenate([X, X]).tolist()
    assert ops.Sum((X, X, X)).tolist() == (3 * X).tolist()
    assert ops.Sum([1.0, np.float64(2)]).tolist() == [1, 2]


def test_cast_takes_a_type_or_its_number():
    for to in (np.int32, np.dtype("i4"), "int32", 6, np.int64(6)):
        assert ops.Cast(X, to=to).dtype == "int32"
    for name in tenon._dtypes.ONNX_NUMBERS:
        assert ops.Cast(X, to=name).dtype == name
    with pytest.raises(tenon.UnsupportedError, match="complex64"):
        ops.Cast(X, to=np.complex64)


def test_several_outputs_are_a_tuple():
    values, indices = ops.TopK(X, [1])
    assert (values.tolist(), indices.tolist()) == ([[2], [5]], [[2], [2]])
    assert [part.shape for part in ops.Split(X, [1, 2], axis=1)] == [(2, 1), (2, 2)]
    assert len(ops.Split(X, axis=1, outputs=3)) == 3
    assert_allclose(ops.LayerNormalization(X, X[0], outputs=2)[1], [[1], [4]])


def test_out_is_written_in_place(each_backend):
    target = np.zeros((3, 2), np.float32)
    ops.Add(X, X, out=target.T)
    assert_array_equal(target.T, 2 * X)


def test_out_is_never_a_copy():
    with pytest.raises(tenon.UnsupportedError):
        ops.Relu(X, out=np.zeros((2, 3), ">f4"))


def test_the_signature_and_the_docstring_come_from_the_schema():
    assert str(inspect.signature(ops.Softmax)) == "(input, *, axis=-1, out=None, outputs=None)"
    assert "group: int; default 1" in pydoc.render_doc(ops.Conv)
    for name in dir(ops):
        if isinstance(each := getattr(ops, name), tenon.Op):
            assert each.__doc__.startswith(f"{name}{inspect.signature(each)}")


def test_names_complete():
    completer = rlcompleter.Completer({"tenon": tenon})
    assert completer.complete("tenon.ops.Softm", 0).startswith("tenon.ops.Softmax")


def test_an_op_pickles():
    assert pickle.loads(pickle.dumps(ops.Relu)) is ops.Relu


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ops.Matmul, AttributeError, "did you mean 'MatMul'"),
        (lambda: tenon.op("Matmul"), tenon.NotFoundError, "did you mean 'MatMul'"),
        (lambda: ops.MatMul(X, X), tenon.InvalidArgumentError, "MatMul"),
        (lambda: ops.MatMul(X), TypeError, "lacks the input 'B'"),
        (lambda: ops.Relu(X, X), TypeError, "got 2 inputs"),
        (lambda: ops.Relu(X, X=X), TypeError, "twice"),
        (lambda: ops.Relu("text"), tenon.UnsupportedError, "cannot hold"),
        (lambda: ops.Relu(X.astype(complex)), tenon.UnsupportedError, "complex128"),
        (lambda: ops.Relu(np.ones((1,) * 17)), tenon.InvalidArgumentError, "at most 16"),
        (lambda: ops.Softmax(X, axes=0), TypeError, "no parameter 'axes'"),
        (lambda: ops.Softmax(X, axis=0.5), TypeError, "'axis' takes int"),
        (lambda: ops.Split(X), TypeError, "outputs=N"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_explain_lists_the_candidates():
    with tenon.backend("onednn"):
        first, *rest = ops.MatMul.explain(X, X.T)
    assert (first.backend, first.chosen, first.fallback) == ("onednn", True, False)
    assert any(each.backend == "reference" and each.fallback and each.reason for each in rest)
