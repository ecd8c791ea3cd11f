"""Memory that another library owns, or borrows."""

import ctypes
import gc
import io
import itertools
import os
import threading
import weakref
from ctypes import POINTER, c_int32, c_int64, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
import tenon
from blocking import wait_until_polling
from tenon import ops

FLOAT32 = 0x12002
NAME = b"dltensor"
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Managed(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", c_uint32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
    )


class Producer:
    """Offers the floats 0 to 5 as DLPack did before 1.0, with a null deleter."""

    def __init__(self, shape, strides=None, byte_offset=0, device=1):
        self.values = np.arange(6, dtype=np.float32)
        self.managed = Managed(self.values.ctypes.data, (device, 0), len(shape), FLOAT32)
        self.managed.shape = (c_int64 * len(shape))(*shape)
        self.managed.strides = strides and (c_int64 * len(shape))(*strides)
        self.managed.byte_offset = byte_offset

    def __dlpack__(self):
        return new_capsule(ctypes.addressof(self.managed), NAME, None)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (((2,), (1,), 8), [2, 3]),
        (((3,), (-2,), 20), [5, 3, 1]),
        (((2, 3),), [[0, 1, 2], [3, 4, 5]]),
        (((0, 3),), []),
    ],
    ids=["byte offset", "negative strides", "no strides", "no elements"],
)
def test_any_dlpack_layout_is_read_and_a_null_deleter_accepted(each_backend, layout, expected):
    producer = Producer(*layout)
    assert ops.Relu(producer).tolist() == expected
    tenon.synchronize()


@pytest.mark.parametrize("error", [tenon.UnsupportedError, BufferError])
def test_dlpack_on_a_device_is_refused(error):
    with pytest.raises(error, match="host memory"):
        tenon.from_dlpack(Producer((1,), device=2))
    with pytest.raises(error, match="host memory"):
        tenon.from_dlpack(np.ones(1), device="cuda")
    with pytest.raises(error, match="host memory"):
        tenon.tensor([1]).__dlpack__(dl_device=(2, 0))


@pytest.mark.parametrize("device", [3, 11, 13], ids=["CUDA pinned", "ROCm pinned", "CUDA managed"])
def test_pinned_and_managed_memory_is_the_hosts(device):
    producer = Producer((2,), device=device)
    assert tenon.from_dlpack(producer).tolist() == [0, 1]


class Copier:
    """Has its values on a device, and so can only hand over a copy."""

    def __dlpack__(self, *, max_version, dl_device=None, copy=None):
        self.asked_for = dl_device
        return tenon.tensor([1.0]).__dlpack__(max_version=max_version, copy=True)


def test_a_producers_copy_is_never_taken_for_its_memory():
    producer = Copier()
    assert tenon.from_dlpack(producer, device="cpu").tolist() == [1]
    assert producer.asked_for == (1, 0)
    with pytest.raises(BufferError, match="only hand over a copy"):
        tenon.from_dlpack(producer, copy=False)
    with pytest.raises(BufferError, match="only hand over a copy"):
        ops.Neg([1.0], out=producer)


@pytest.mark.parametrize(("copy", "seen"), [(None, 2), (False, 2), (True, 1)])
def test_from_dlpack_copies_when_it_is_told_to(copy, seen):
    array = np.ones(1)
    result = tenon.from_dlpack(array, copy=copy)
    array[0] = 2
    assert result.item() == seen


def exported(tensor, **request):
    """The flags and the DLTensor of a versioned capsule, and the capsule, which keeps them."""
    capsule = tensor.__dlpack__(max_version=(1, 0), **request)
    address = capsule_pointer(capsule, b"dltensor_versioned")
    return c_uint64.from_address(address + 24).value, Managed.from_address(address + 32), capsule


def test_an_export_says_whether_it_is_a_copy():
    read_only, copied = 1, 2
    assert exported(tenon.tensor([1.0]))[0] == 0
    assert exported(tenon.tensor([1.0]), copy=True)[0] == copied
    assert exported(tenon.tensor([1.0]).freeze())[0] == read_only | copied
    with pytest.raises(BufferError, match="only as a copy"):
        exported(tenon.tensor([1.0]).freeze(), copy=False)


def test_an_empty_tensor_is_exported_with_no_address():
    empty = tenon.tensor(np.ones((0, 3)))
    _, described, _capsule = exported(empty)
    assert described.data is None and np.from_dlpack(empty).shape == (0, 3)


def test_negative_strides_are_exported_only_to_a_consumer_that_forbids_a_copy():
    backwards = tenon.as_tensor(np.arange(3)[::-1])
    for request, stride in ({}, 1), ({"copy": False}, -1):
        _, described, _capsule = exported(backwards, **request)
        assert described.strides[0] == stride
    assert np.from_dlpack(backwards).tolist() == [2, 1, 0]


@pytest.mark.parametrize("use", [ops.Neg, tenon.as_tensor, tenon.tensor, tenon.from_dlpack])
def test_a_mask_is_refused(use):
    with pytest.raises(tenon.InvalidArgumentError, match="no mask"):
        use(np.ma.array([1.0, 2.0], mask=[False, True]))
    assert abs(use(np.ma.array([1.0])).item()) == 1


def test_a_mask_is_refused_inside_a_list():
    with pytest.raises(tenon.InvalidArgumentError, match="no mask"):
        tenon.tensor([[1.0], np.ma.array([2.0], mask=[True])])


def test_the_owners_write_to_frozen_memory_is_seen_through_any_alias(each_backend):
    weights = np.ones((64, 300), np.float32)
    alias = weights[:]
    frozen = tenon.as_tensor(weights).freeze()
    for target, expected in (weights, 128), (alias, 256):
        ops.MatMul(np.ones((2, 64), np.float32), frozen).wait()
        target *= 2
        assert (ops.MatMul(np.ones((2, 64), np.float32), frozen).numpy() == expected).all()
    with pytest.raises(tenon.InvalidArgumentError, match="read-only"):
        ops.Neg(weights, out=frozen)


def test_a_frozen_tensor_of_its_own_crosses_to_a_device_once(toy):
    frozen = tenon.tensor(np.ones(4, np.float32)).freeze()
    with tenon.backend(toy):
        ops.Relu(frozen).wait()
        before = tenon.memory()["toy:0"].transfers_in
        ops.Relu(frozen).wait()
    assert tenon.memory()["toy:0"].transfers_in == before


def test_an_output_that_overlaps_itself_is_refused(each_backend):
    with pytest.raises(tenon.InvalidArgumentError, match="overlaps itself"):
        ops.Relu([1.0, 2.0], out=ops.Expand(tenon.tensor([0.0]), [2]))


def test_a_capsule_is_used_once():
    capsule = np.ones(1).__dlpack__()
    assert tenon.from_dlpack(capsule).item() == 1
    with pytest.raises(tenon.InvalidArgumentError, match="used already"):
        tenon.from_dlpack(capsule)


@pytest.mark.parametrize("share", [tenon.as_tensor, tenon.from_dlpack])
def test_read_only_memory_is_never_written_and_stays_read_only(each_backend, share):
    array = np.ones(2, np.float32)
    array.flags.writeable = False
    shared = share(array)
    with pytest.raises(tenon.Error, match="read-only"):
        ops.Add(array, array, out=shared)
    assert array.tolist() == [1, 1] and shared.readonly
    for again in (np.asarray(shared), np.from_dlpack(shared), ops.Reshape(shared, [2, 1]).numpy()):
        assert not again.flags.writeable
    with pytest.raises(BufferError):
        shared.__dlpack__()  # the old form cannot say "read-only"
    with pytest.raises(TypeError):
        io.BytesIO(bytes(8)).readinto(shared.numpy())
    assert np.from_dlpack(shared, copy=True).tolist() == [1, 1]


def test_a_producer_that_is_still_writing_is_waited_for(each_backend):
    array = np.zeros(4, np.float32)
    ready = os.eventfd(0)

    def produce():
        wait_until_polling(threading.main_thread())  # a call that does not wait reads zeros
        array[:] = 7
        os.eventfd_write(ready, 1)

    shared = tenon.from_dlpack(array).ready_when(ready)
    producer = threading.Thread(target=produce)
    producer.start()
    assert ops.Relu(shared).tolist() == [7] * 4
    producer.join()
    os.close(ready)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_export_waits_for_the_device(toy, export):
    with tenon.backend(toy):
        assert export(ops.Add(np.ones(2, np.float32), 2)).tolist() == [3, 3]


@pytest.mark.parametrize("owner", ["numpy", "tenon"])
def test_every_backend_sees_a_refill(each_backend, owner):
    array = np.zeros((8, 8), np.float32)
    shared = tenon.as_tensor(array, copy=owner == "tenon")
    array = array if owner == "numpy" else shared.numpy()
    for value in (1, 2, 3):
        array[:] = value
        assert ops.MatMul(np.ones((1, 8), np.float32), shared).tolist() == [[8 * value] * 8]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("share", [tenon.as_tensor, tenon.from_dlpack])
@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_arrays_memory_lives_until_its_last_user_goes(order, share, export):
    users = {0: np.full(4, 5.0)}
    owner = weakref.ref(users[0])
    users[1] = share(users[0])
    users[2] = export(users[1])
    for index in order:
        assert owner() is not None and users[index].tolist() == [5] * 4
        del users[index]
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, lambda t: t.numpy().data])
def test_a_tensors_memory_lives_until_its_last_user_goes(export):
    gc.collect()
    before = tenon.memory()["host"].bytes
    user = export(tenon.tensor([5.0] * 4))
    others = [tenon.tensor([9.0] * 4) for _ in range(8)]
    assert user.tolist() == [5] * 4
    del user, others
    assert tenon.memory()["host"].bytes == before


def test_an_unused_capsule_lets_go():
    array = np.ones(1)
    owner = weakref.ref(array)
    tenon.as_tensor(array).__dlpack__(max_version=(1, 0))
    del array
    gc.collect()
    assert owner() is None
