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


@pytest.mark.parametrize("dtype", ["int16", "float32", "bfloat16", "float8_e5m2", "int4x2"])
def test_repr_of_a_tensor_beyond_any_memory_reads_only_what_it_shows(dtype):
    size = {"int16": 2, "float32": 4, "bfloat16": 2}.get(dtype, 1)
    row = np.zeros(8 * size, np.uint8)
    memory = tenon.Memory("host", row.ctypes.data, row.nbytes)
    huge = tenon.import_memory(memory, dtype, (1 << 40, 8), strides=(0, 1), owner=row)
    events = []
    with tenon.register_hook(events.append):
        text = repr(huge)
    assert f"shape=({1 << 40}, 8)" in text and "..." in text
    assert not [event for event in events if event.storage == huge.storage]


@pytest.mark.parametrize("edge", [1, 3])
@pytest.mark.parametrize("dtype", ["int32", "bfloat16", "uint4x2"])
def test_repr_of_a_large_tensor_is_numpys_summary(dtype, edge):
    numbers = np.arange(7 * 6 * 60, dtype=np.int32).reshape(7, 6, 60)
    tensor = {
        "int32": lambda: tenon.as_tensor(numbers[::-1, :, ::2].T),
        "bfloat16": lambda: tenon.tensor(numbers, dtype),
        "uint4x2": lambda: tenon.from_bytes(numbers.astype(np.uint8), dtype, (14, 3, 60)),
    }[dtype]()
    whole = np.array(tensor.tolist(), np.float32 if dtype == "bfloat16" else None)
    with np.printoptions(edgeitems=edge):
        expected = np.array2string(whole, separator=", ", prefix="Tensor(")
        assert repr(tensor).startswith(f"Tensor({expected}, shape=")


def test_a_device_that_dlpack_has_no_type_for_exports_host_memory(toy):
    with tenon.backend(toy):
        remote = tenon.ops.Relu(np.ones(2, np.float32))
        with pytest.raises(BufferError, match="neither"):
            remote.__dlpack__(dl_device=(14, 0))
    view = remote.on_device()
    assert remote.space == "toy:0" and view.__dlpack_device__() == (1, 0)
    assert np.from_dlpack(view).tolist() == [1, 1]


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
