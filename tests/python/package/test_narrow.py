"""The float8 and 4-bit types."""

import pickle

import numpy as np
import pytest
import tenon
from tenon import ops

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
NARROW = [*FLOAT8, "int4x2", "uint4x2"]


def every_code(dtype):
    return tenon.from_bytes(bytes(range(256)), dtype, (256,))


@pytest.mark.parametrize("dtype", NARROW)
def test_the_values_that_are_shown_are_those_that_cast_gives(dtype):
    codes = every_code(dtype)
    assert (codes.dtype, codes.nbytes) == (dtype, 256)
    np.testing.assert_array_equal(np.ravel(codes.tolist()), ops.Cast(codes, to="float64"))
    assert pickle.loads(pickle.dumps(codes)).tobytes() == codes.tobytes()
    assert dtype in ops.Cast.schema.inputs[0].dtypes


def test_a_narrow_tensor_shows_its_values():
    assert repr(ops.Cast([0.5, 448], to="float8_e4m3fn")) == (
        "Tensor([  0.5, 448. ], dtype=float8_e4m3fn)"
    )
    assert repr(ops.Cast([-8, 7], to="int4x2")) == "Tensor([[-8,  7]], shape=(1,), dtype=int4x2)"


@pytest.mark.parametrize("dtype", NARROW)
def test_no_conversion_gives_wrong_values(dtype):
    for convert in (
        every_code(dtype).numpy,
        lambda: np.asarray(every_code(dtype)),
        lambda: tenon.tensor([1, 2], dtype),
        lambda: tenon.as_tensor(np.ones(2, np.uint8), dtype),
        lambda: ops.DequantizeLinear(every_code(dtype), 1.0, 0),
    ):
        with pytest.raises(tenon.UnsupportedError, match="Cast"):
            convert()


def test_float8_widens_exactly_and_pairs_only_by_cast():
    assert tenon.tensor(ops.Cast([1.5], to="float8_e5m2"), "float32").tolist() == [1.5]
    with pytest.raises(tenon.UnsupportedError, match="Cast"):
        tenon.tensor(every_code("int4x2"), "float32")


def test_bytes_must_fit_the_shape():
    with pytest.raises(tenon.InvalidArgumentError, match="bytes"):
        tenon.from_bytes(b"abc", "int4x2", (2,))


def test_packed_weights_are_dequantised_in_a_graph(each_backend):
    weights = tenon.from_bytes(bytes([0x21, 0xF8]), "int4x2", (2, 1))
    assert ops.DequantizeLinear(weights, 0.5).tolist() == [[0.5, 1], [-4, -0.5]]
    graph = tenon.GraphBuilder()
    unpacked = ops.DequantizeLinear(graph.constant(weights), 0.5)
    model = graph.build(y=ops.MatMul(graph.input("x", "float32"), unpacked))
    assert model([[1, 1]]).tolist() == [[-3.5, 0.5]]


def test_an_output_type_is_given_by_name():
    packed = ops.QuantizeLinear(np.float32([1, 2, 99]), 1.0, output_dtype="uint4x2")
    assert packed.tobytes() == bytes([0x21, 0x0F])
    assert ops.Cast(packed, [3], to="int32").tolist() == [1, 2, 15]


def test_a_python_kernel_gets_a_narrow_input_as_a_tensor():
    with (
        tenon.register_op("lab.Reverse", ["X"]),
        tenon.register_kernel(
            "lab.Reverse", lambda x: tenon.from_bytes(x.tobytes()[::-1], x.dtype, x.shape)
        ),
    ):
        assert ops.lab.Reverse(ops.Cast([1, 2], to="float8_e5m2")).tolist() == [2, 1]
