"""The application's own queues, memory and events, on the toy device."""

import ctypes
import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint32, c_void_p

import numpy as np
import pytest
import tenon
from tenon import Memory, Native, ops

VALUES = np.arange(12, dtype=np.float32)
OUT = POINTER(c_void_p)


class Table(ctypes.Structure):
    """toy_table, of examples/device/toy.h."""

    _fields_ = (
        ("size", c_uint32),
        ("version", c_uint32),
        ("plugin", c_void_p),
        ("stats", c_void_p),
        ("bind", CFUNCTYPE(None, c_void_p)),
        ("unbind", CFUNCTYPE(None, c_void_p)),
        ("allocate", CFUNCTYPE(c_int, c_void_p, c_size_t, OUT)),
        ("free", CFUNCTYPE(None, c_void_p, c_void_p)),
        ("create_queue", CFUNCTYPE(c_int, c_void_p, OUT)),
        ("destroy_queue", CFUNCTYPE(None, c_void_p)),
        ("write", CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t)),
        ("read", CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_size_t)),
        ("record", CFUNCTYPE(c_int, c_void_p, OUT)),
        ("event_wait", CFUNCTYPE(c_char_p, c_void_p)),
        ("destroy_event", CFUNCTYPE(None, c_void_p)),
    )


class Application:
    """Has a queue and one buffer of its own."""

    def __init__(self):
        self.driver = Table.from_address(tenon.get_table("toy", "toy.driver"))
        self.device = tenon.get_native("toy", "toy_device")
        self.queue, self.buffer, self.events = c_void_p(), c_void_p(), []
        self.driver.bind(self.device)
        assert self.driver.create_queue(self.device, self.queue) == 0
        assert self.driver.allocate(self.device, VALUES.nbytes, self.buffer) == 0

    def record(self):
        self.events.append(c_void_p())
        assert self.driver.record(self.queue, self.events[-1]) == 0
        return Native("toy_event", self.events[-1])

    def write(self, values, handle=None, offset=0):
        target = handle or self.buffer
        assert self.driver.write(self.queue, target, offset, values.ctypes.data, values.nbytes) == 0
        return self.record()

    def read(self, handle=None, offset=0):
        values, source = np.empty_like(VALUES), handle or self.buffer
        assert self.driver.read(self.queue, values.ctypes.data, source, offset, values.nbytes) == 0
        assert self.driver.event_wait(self.record().handle) is None
        return values

    def tensor(self, shape=VALUES.shape, offset=0, row_pitch=0, **options):
        memory = Memory("toy_memory", self.buffer, VALUES.nbytes, offset, row_pitch)
        return tenon.import_memory(memory, "float32", shape, backend="toy", **options)

    def close(self):
        gc.collect()
        tenon.synchronize()
        self.driver.destroy_queue(self.queue)
        for event in self.events:
            self.driver.destroy_event(event)
        self.driver.free(self.device, self.buffer)
        self.driver.unbind(self.device)


@pytest.fixture
def app(toy):
    application = Application()
    with tenon.backend(toy):
        yield application
        application.close()


def transfers():
    space = tenon.memory()["toy:0"]
    return space.transfers_in + space.transfers_out


def test_a_backend_lists_what_it_imports(toy):
    assert tenon.import_formats() == [tenon.Format("host", None, None, 0, 0)]
    assert {each.kind for each in tenon.import_formats(toy)} == {"host", "toy_memory"}


def test_an_imported_buffer_is_read_and_written_in_place(app):
    ready, before = app.write(VALUES), transfers()
    first = app.tensor((6,), ready=ready)
    ops.Add(first, first, out=app.tensor((6,), offset=24))
    tenon.synchronize()
    assert transfers() == before
    assert app.read().tolist() == [0, 1, 2, 3, 4, 5, 0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    "layout", [{"row_pitch": 16}, {"strides": (4, 1)}, {"physical_shape": (3, 4)}], ids=str
)
def test_a_layout_may_have_gaps(app, layout):
    corner = app.tensor((2, 2), offset=0, ready=app.write(VALUES), **layout)
    assert corner.tolist() == [[0, 1], [4, 5]]
    with tenon.export_memory(corner, "toy") as loan:
        assert (loan.layout, loan.strides, loan.memory.row_pitch) == ("pitched", (4, 1), 16)
        assert loan.memory.handle == app.buffer.value


def test_a_refill_is_reported_with_its_event(app):
    frame = app.tensor(ready=app.write(VALUES), reports_writes=True)
    assert frame.tolist() == VALUES.tolist()
    tenon.mark_written(frame, app.write(-VALUES))
    assert frame.tolist() == (-VALUES).tolist()


def test_the_owner_lives_until_queued_work_is_done(app):
    owner, released = threading.Event(), []
    alive = weakref.ref(owner)
    frame = app.tensor(ready=app.write(VALUES), owner=owner, release=lambda: released.append(1))
    del owner
    result = ops.Relu(frame)
    assert alive() and not released
    del frame
    assert result.tolist() == VALUES.tolist()
    tenon.synchronize()
    assert released == [1] and not alive()


def test_a_result_is_lent_with_its_event(app):
    with tenon.export_memory(ops.Add(VALUES, VALUES), "toy") as loan:
        assert (loan.memory.kind, loan.layout) == ("toy_memory", "dense")
        assert (loan.dtype, loan.shape, loan.ready.kind) == ("float32", (12,), "toy_event")
        assert app.driver.event_wait(loan.ready.handle) is None
        assert app.read(loan.memory.handle, loan.memory.offset).tolist() == (2 * VALUES).tolist()


def test_what_a_borrower_writes_is_waited_for(app):
    tensor = tenon.tensor(VALUES)
    with tenon.export_memory(tensor, "toy", write=True) as loan:
        app.driver.event_wait(loan.ready.handle)
        with pytest.raises(tenon.InvalidArgumentError, match="toy_event"):
            loan.release(Native("other_event", 1))
        loan.release(app.write(-VALUES, loan.memory.handle, loan.memory.offset))
    assert tensor.tolist() == (-VALUES).tolist()


def test_a_forgotten_loan_ends_with_its_object():
    tensor = tenon.tensor(VALUES)
    loan = tenon.export_memory(tensor, write=True)
    assert ctypes.c_float.from_address(loan.memory.handle + loan.memory.offset + 4).value == 1
    with pytest.raises(tenon.Error, match="exported for writing"):
        tensor.freeze()
    del loan
    tensor.freeze()


def test_work_goes_to_a_bound_queue(app):
    def work():
        tenon.bind_stream("toy", "toy_queue", app.queue)
        frame = app.tensor()
        with tenon.backend("toy"):
            ops.Add(frame, frame, out=frame)

    with ThreadPoolExecutor(1) as thread:  # the binding lasts as long as its thread
        for _ in range(10):
            app.write(VALUES)  # with no event, only the queue's order keeps these first
        thread.submit(work).result()
        assert app.read().tolist() == (2 * VALUES).tolist()
        thread.submit(tenon.synchronize).result()
        task = f"/proc/self/task/{thread.submit(threading.get_native_id).result()}"
    while os.path.exists(task):  # its context goes after Python's part of it
        os.sched_yield()


def test_host_memory_is_imported_from_a_pointer_and_waits_for_a_descriptor():
    array, (readable, writable) = (ctypes.c_int32 * 2)(), os.pipe()
    memory = Memory("host", array, nbytes=8)
    tensor = tenon.import_memory(memory, "int32", (2,), ready=Native("fd", readable), readonly=True)

    def fill():
        array[:] = 3, 4
        os.write(writable, b"x")

    threading.Timer(0.05, fill).start()
    assert tensor.tolist() == [3, 4] and tensor.readonly
    os.close(readable)
    os.close(writable)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"shape": (13,)}, ValueError, "48"),
        ({"offset": -4}, ValueError, "'offset' cannot be -4"),
        ({"strides": (1, 1)}, ValueError, "'strides' has 2 axes"),
        ({"ready": 3}, TypeError, "Native"),
        ({"ready": Native("toy_event", "3")}, TypeError, "integer or a ctypes pointer"),
        ({"ready": Native("other_event", 3)}, ValueError, "toy_event"),
    ],
)
def test_a_wrong_import_is_named_and_releases_nothing(app, options, error, text):
    released = []
    with pytest.raises(error, match=text):
        app.tensor(**options, release=lambda: released.append(1))
    tenon.synchronize()
    assert not released


def test_a_wrong_native_object_is_named(app):
    with pytest.raises(tenon.Error, match="toy_queue"):
        tenon.bind_stream("toy", "other_queue", 1)
    with pytest.raises(tenon.UnsupportedError, match="no streams"):
        tenon.bind_stream("reference", "toy_queue", app.queue)
    with pytest.raises(tenon.Error, match="other_device"):
        tenon.get_native("toy", "other_device")
    with pytest.raises(tenon.Error, match="before any use"):
        tenon.set_native("toy", "toy_device", app.device)
    with pytest.raises(tenon.Error, match="other_memory"):
        tenon.import_memory(Memory("other_memory", 1, 4), "float32", (), backend="toy")
    with pytest.raises(TypeError, match="as_tensor"):
        tenon.export_memory(VALUES)


def test_a_python_kernel_whose_backend_turns_out_a_device_gets_a_message(script, files):
    code = """
        import sys, numpy as np, tenon
        x = np.ones(2, np.float32)
        calls = {"Sin": [x], "NonZero": [x], "ConstantOfShape": [[2]]}
        for op in calls:
            tenon.register_kernel(op, lambda *inputs, **attributes: x, backend="toy")
        tenon.load_plugin(sys.argv[1])
        for op, inputs in calls.items():
            try:
                with tenon.backend("toy"):
                    tenon.op(op)(*inputs)
            except tenon.Error as error:
                print("a Python kernel works in host memory" in str(error))
    """
    assert script(code, files.toy).split() == ["True"] * 3


def test_several_results_come_to_the_host_together(toy):
    with tenon.backend("toy"):
        results = ops.Add(VALUES, VALUES), ops.Mul(VALUES, VALUES)
    before = tenon.memory()["toy:0"].transfers_out
    tenon.to_host(*results)
    assert tenon.memory()["toy:0"].transfers_out == before + 2
    np.testing.assert_array_equal(results[1], VALUES * VALUES)
    assert tenon.memory()["toy:0"].transfers_out == before + 2
    with pytest.raises(TypeError, match="not ndarray"):
        tenon.to_host(VALUES)
