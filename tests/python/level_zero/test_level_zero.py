"""The application's own Level Zero context, queue, memory and images, over the test driver."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
import tenon
from tenon import Memory, ops

ze = ctypes.CDLL("libze_loader.so.1")
# The ze_structure_type_t of each description.
CONTEXT, QUEUE, IMAGE, DEVICE_MEMORY = 0xD, 0xE, 0x13, 0x15
COMPUTE_QUEUES, SYNCHRONOUS, IMAGE_2D, LAYOUT_32_32_32_32, FLOAT = 1, 1, 2, 8, 4
ONE_API, OPENCL, IS_COPIED = (14, 0), (4, 0), 2  # as DLPack numbers them
PIXELS = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)


def description(kind, *words):
    """A struct of that type with no extension, whose fields start with these 32-bit words."""
    return (c_uint32 * 32)(kind, 0, 0, 0, *words)


def make(function, *arguments):
    handle = c_void_p()
    assert function(*arguments, byref(handle)) == 0
    return handle


class Application:
    def __init__(self):
        assert ze.zeInit(1) == 0
        self.driver = make(ze.zeDriverGet, byref(c_uint32(1)))
        self.device = make(ze.zeDeviceGet, self.driver, byref(c_uint32(1)))
        self.context = make(ze.zeContextCreate, self.driver, description(CONTEXT))
        queue = description(QUEUE, COMPUTE_QUEUES, 0, 0, SYNCHRONOUS)
        self.list = make(ze.zeCommandListCreateImmediate, self.context, self.device, queue)

    def allocate(self, size):
        kind = description(DEVICE_MEMORY)
        sizes = c_size_t(size), c_size_t(0)
        return make(ze.zeMemAllocDevice, self.context, kind, *sizes, self.device)

    def image(self, height, width):
        pixel = LAYOUT_32_32_32_32, FLOAT, 0, 0, 0, 0
        kind = description(IMAGE, 0, IMAGE_2D, *pixel, width, 0, height)
        return make(ze.zeImageCreate, self.context, self.device, kind)

    def append(self, function, *arguments):
        assert function(self.list, *arguments, None, 0, None) == 0

    def copy(self, target, source, size):
        self.append(ze.zeCommandListAppendMemoryCopy, target, source, c_size_t(size))


@pytest.fixture(scope="module")
def app():
    application = Application()
    tenon.set_native("level_zero", "ze_context", application.context, owner=application)
    tenon.set_native("level_zero", "ze_device", application.device)
    with tenon.backend("level_zero", fallback=False):
        yield application
    tenon.unload_plugin("level_zero")
    assert ze.zeCommandListDestroy(application.list) == 0
    assert ze.zeContextDestroy(application.context) == 0


def wait(event):
    if event is not None:
        assert event.kind == "ze_event"
        assert ze.zeEventHostSynchronize(c_void_p(event.handle), c_uint64(-1)) == 0


def test_the_backend_uses_the_applications_context(app):
    assert tenon.get_native("level_zero", "ze_context") == app.context.value


def test_a_buffer_goes_in_and_a_result_comes_out_by_their_pointers(app):
    pointer, result, freed = app.allocate(PIXELS.nbytes), np.empty_like(PIXELS), []
    app.copy(pointer, PIXELS.ctypes, PIXELS.nbytes)
    x = tenon.import_memory(
        Memory("ze_device_pointer", pointer, PIXELS.nbytes),
        "float32",
        PIXELS.shape,
        backend="level_zero",
        release=lambda: freed.append(ze.zeMemFree(app.context, pointer)),
    )
    with tenon.export_memory(ops.Relu(x), "level_zero") as loan:
        wait(loan.ready)
        app.copy(result.ctypes, c_void_p(loan.memory.handle + loan.memory.offset), result.nbytes)
    assert np.array_equal(result, np.maximum(PIXELS, 0))
    del x
    tenon.synchronize()
    assert freed == [0]


def test_an_image_is_read_written_and_lent_as_itself(app):
    assert tenon.Format("ze_image", "rgba32f", "float32", 4, 0) in tenon.import_formats(
        "level_zero"
    )
    image, result = app.image(2, 3), np.empty_like(PIXELS)
    app.append(ze.zeCommandListAppendImageCopyFromMemory, image, PIXELS.ctypes, None)
    memory = Memory("ze_image", image, format="rgba32f", width=3, height=2)
    x = tenon.import_memory(memory, "float32", PIXELS.shape, backend="level_zero")
    ops.Add(x, x, out=x)
    with tenon.export_memory(x, "level_zero") as loan:
        assert (loan.layout, loan.memory.handle) == ("packed", image.value)
        assert (loan.memory.format, loan.memory.width, loan.memory.height) == ("rgba32f", 3, 2)
        wait(loan.ready)
        app.append(ze.zeCommandListAppendImageCopyToMemory, result.ctypes, image, None)
    assert np.array_equal(result, 2 * PIXELS)
    del x
    tenon.synchronize()
    assert ze.zeImageDestroy(image) == 0


def test_work_goes_to_the_applications_list(app):
    def work():
        tenon.bind_stream("level_zero", "ze_immediate_list", app.list, owner=app)
        with tenon.backend("level_zero", fallback=False):
            return ops.Relu(PIXELS).tolist()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work).result() == np.maximum(PIXELS, 0).tolist()


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", c_uint32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Consumer:
    """What a DLPack consumer sees of a producer. The loan lasts as long as this does."""

    def __init__(self, producer, **request):
        request.setdefault("max_version", (1, 0))
        self.capsule = producer.__dlpack__(**request)
        pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        if request["max_version"]:
            managed = pointer_of(self.capsule, b"dltensor_versioned")
            self.flags = c_uint64.from_address(managed + 24).value
            self.tensor = DLTensor.from_address(managed + 32)
        else:
            self.tensor = DLTensor.from_address(pointer_of(self.capsule, b"dltensor"))
        self.device = tuple(self.tensor.device)
        self.address = c_void_p((self.tensor.data or 0) + self.tensor.byte_offset)

    def read(self, app):
        """Dense values, through the application's own list, with no event to wait for."""
        result = np.empty(self.tensor.shape[: self.tensor.ndim], np.float32)
        assert self.device == ONE_API
        app.copy(result.ctypes, self.address, result.nbytes)
        return result


@pytest.fixture
def transfers():
    """The spaces that values have been copied to."""
    spaces = []
    with tenon.register_hook(lambda event: event.kind == "transfer" and spaces.append(event.space)):
        yield spaces


@pytest.mark.parametrize("asked", [{}, {"copy": False}, {"stream": 7}, {"max_version": None}])
def test_dlpack_shares_the_devices_memory_both_ways(app, transfers, asked):
    y = ops.Neg(PIXELS)
    assert y.on_device().__dlpack_device__() == ONE_API
    consumer = Consumer(y.on_device(), **asked)
    assert np.array_equal(consumer.read(app), -PIXELS)
    assert Consumer(y, dl_device=ONE_API, **asked).address.value == consumer.address.value
    assert "host" not in transfers
    app.copy(consumer.address, PIXELS.ctypes, PIXELS.nbytes)
    del consumer
    assert np.array_equal(y, PIXELS)


def test_dlpack_describes_a_view_by_its_offset_and_strides(app):
    y = ops.Neg(PIXELS)
    whole = Consumer(y.on_device())
    part = Consumer(ops.Slice(y, [1], [3], [2]).on_device(), stream=-1)
    assert part.address.value == whole.address.value + 4 and part.flags == 0
    assert (part.tensor.shape[:3], part.tensor.strides[:3]) == ([2, 3, 2], [12, 4, 1])


def test_dlpack_copies_on_the_device_when_it_is_asked_to(app, transfers):
    y = ops.Neg(PIXELS)
    twin = Consumer(y.on_device(), copy=True)
    assert twin.flags == IS_COPIED and np.array_equal(twin.read(app), -PIXELS)
    assert twin.address.value != Consumer(y.on_device()).address.value
    assert "host" not in transfers


@pytest.mark.parametrize("kind", ["frozen", "numpy's", "image"])
def test_dlpack_copies_what_it_cannot_share_unless_that_is_forbidden(app, kind):
    if kind == "image":
        image = app.image(2, 3)
        app.append(ze.zeCommandListAppendImageCopyFromMemory, image, PIXELS.ctypes, None)
        memory = Memory("ze_image", image, format="rgba32f", width=3, height=2)
        release = lambda: ze.zeImageDestroy(image)  # noqa: E731
        x = tenon.import_memory(
            memory, "float32", PIXELS.shape, backend="level_zero", release=release
        )
    else:
        x = tenon.tensor(PIXELS).freeze() if kind == "frozen" else tenon.as_tensor(PIXELS)
    with pytest.raises(BufferError, match="copy"):
        Consumer(x.on_device("level_zero"), copy=False)
    twin = Consumer(x.on_device("level_zero"))
    assert twin.flags == IS_COPIED and np.array_equal(twin.read(app), PIXELS)


def test_dlpack_crosses_between_host_and_device_only_if_it_may_copy(app):
    x = tenon.tensor(PIXELS)
    with pytest.raises(BufferError, match="not there"):
        Consumer(x, dl_device=ONE_API, copy=False)
    assert np.array_equal(Consumer(x, dl_device=ONE_API).read(app), PIXELS)
    view = ops.Neg(PIXELS).on_device()
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(view, device="cpu", copy=False)
    with pytest.raises(BufferError, match="neither"):
        Consumer(view, dl_device=(14, 1))
    assert np.array_equal(np.from_dlpack(view, device="cpu"), -PIXELS)


def test_a_consumer_that_names_no_device_still_gets_host_memory(app):
    y = ops.Neg(PIXELS)
    assert y.space == "level_zero:0" and y.__dlpack_device__() == (1, 0)
    assert np.array_equal(np.from_dlpack(y), -PIXELS)


def test_dlpack_gives_an_opencl_buffer_by_its_handle_and_offset(transfers):
    if "opencl" not in tenon.backends():
        pytest.skip("the opencl plugin is not built")
    with tenon.backend("opencl", fallback=False):
        row = Consumer(ops.Slice(ops.Neg(PIXELS), [1], [2], [0]).on_device())
    assert row.device == OPENCL and row.tensor.byte_offset >= PIXELS[0].nbytes
    cl, result = ctypes.CDLL("libOpenCL.so.1"), np.empty_like(PIXELS[1])
    cl.clCreateCommandQueue.restype = c_void_p
    natives = [
        c_void_p(tenon.get_native("opencl", kind)) for kind in ("cl_context", "cl_device_id")
    ]
    queue = c_void_p(cl.clCreateCommandQueue(*natives, c_uint64(0), None))
    place = c_void_p(row.tensor.data), 1, c_size_t(row.tensor.byte_offset), c_size_t(result.nbytes)
    assert cl.clEnqueueReadBuffer(queue, *place, result.ctypes, 0, None, None) == 0
    assert cl.clReleaseCommandQueue(queue) == 0
    assert np.array_equal(result, -PIXELS[1]) and "host" not in transfers
