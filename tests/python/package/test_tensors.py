"""Tensors by themselves."""

import copy
import pickle

import numpy as np
import pytest
import tenon

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_goes_to_numpy_and_back(dtype):
    array = np.array([[1, 0, 1]], dtype)
    for shared in (tenon.as_tensor(array, copy=False), tenon.from_dlpack(array)):
        assert (shared.dtype, shared.shape, shared.nbytes) == (dtype, (1, 3), array.nbytes)
        for back in (np.asarray(shared), np.from_dlpack(shared), shared.numpy()):
            assert back.dtype == dtype and back.ctypes.data == array.ctypes.data


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
@pytest.mark.parametrize("values", [1, [], [[1, 0], [0, 0]]])
def test_a_tensor_pickles(dtype, values):
    original = tenon.tensor(values, dtype)
    for twin in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert (twin.dtype, twin.shape, twin.tolist()) == (dtype, original.shape, values)


def test_a_frozen_view_pickles_as_its_values():
    twin = pickle.loads(pickle.dumps(tenon.as_tensor(np.arange(6)[::-2]).freeze()))
    assert twin.tolist() == [5, 3, 1] and twin.frozen


def test_bfloat16_rounds_as_cast_does():
    values = np.array([1.00390625, 1.01171875, 3.4e38, -np.inf, 1e-3], np.float32)
    assert tenon.tensor(values, "bfloat16").tobytes() == tenon.ops.Cast(values, to=16).tobytes()
    with pytest.raises(tenon.UnsupportedError, match="NumPy has no bfloat16"):
        np.asarray(tenon.tensor(values, "bfloat16"))


def test_repr_shows_values_type_and_place(toy):
    assert repr(tenon.tensor([1, 2], np.int8)) == "Tensor([1, 2], dtype=int8)"
    assert (
        repr(tenon.tensor(1.5, "bfloat16").freeze()) == "Tensor(1.5, dtype=bfloat16, frozen=True)"
    )
    assert repr(tenon.tensor(np.ones((0, 2)))) == "Tensor([], shape=(0, 2), dtype=float64)"
    assert "..., 1., 1., 1.], shape=(2000,)" in repr(tenon.tensor(np.ones(2000)))
    with tenon.backend(toy):
        remote = tenon.ops.Relu(np.ones(2, np.float32))
    assert repr(remote) == "Tensor(shape=(2,), dtype=float32, space='toy:0')"


@pytest.mark.parametrize(
    "array",
    [
        np.arange(3, dtype=">i4"),
        np.frombuffer(b"\0" + np.arange(3, dtype="i4").tobytes(), "i4", offset=1),
        np.array([(0, 0), (1, 0), (2, 0)], "i4,i1")["f0"],
    ],
    ids=["swapped", "misaligned", "field"],
)
def test_what_cannot_be_shared_is_copied_unless_that_is_forbidden(array):
    assert tenon.ops.Abs(array).tolist() == tenon.as_tensor(array).tolist() == [0, 1, 2]
    with pytest.raises(tenon.Error):
        tenon.as_tensor(array, copy=False)


def test_tensor_copies():
    array = np.zeros(1)
    own = tenon.tensor(array)
    array[0] = 1
    assert float(own) == 0 and not own


def test_a_tensor_cannot_be_made_empty_handed():
    with pytest.raises(TypeError):
        tenon.Tensor()
