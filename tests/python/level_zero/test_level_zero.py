"""The application's own Level Zero context, queue, memory and images, over the test driver."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
import tenon
from tenon import Memory, ops

ze = ctypes.CDLL("libze_loader.so.1")
# The ze_structure_type_t of each description.
CONTEXT, QUEUE, IMAGE, DEVICE_MEMORY = 0xD, 0xE, 0x13, 0x15
COMPUTE_QUEUES, SYNCHRONOUS, IMAGE_2D, LAYOUT_32_32_32_32, FLOAT = 1, 1, 2, 8, 4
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
    assert tenon.Format("ze_image", "rgba32f", "float32", 4, 0) in tenon.formats("level_zero")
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
