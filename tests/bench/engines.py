"""Tenon and its peers behind one interface. Importing a library is done before the clock starts;
each engine is then a function that opens a model, and returns a function that runs it."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

import numpy as np
from harness import BUILD
from numpy.typing import NDArray

Runner = Callable[[dict[str, NDArray]], NDArray]
Opener = Callable[[str, int], Runner]

DTYPES = {np.dtype(np.float32): 0x12002, np.dtype(np.int64): 0x14000, np.dtype(bool): 0x10806}


class View(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("dtype", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
    )


class Port(ctypes.Structure):
    _fields_ = (("size", c_uint32), ("flags", c_uint32), ("name", c_char_p))


def tenon(*flags: tuple[bytes, bytes]) -> Opener:
    """Each run copies its inputs in and its first output out."""
    library = ctypes.CDLL(str(BUILD / "lib/libtenon.so"))
    importer = ctypes.CDLL(str(BUILD / "lib/libtenon-onnx.so"))
    library.tn_last_error.restype = c_char_p
    library.tn_tensor_describe.restype = POINTER(View)
    library.tn_graph_input.restype = POINTER(Port)

    def must(status: int) -> None:
        if status != 0:
            raise RuntimeError(library.tn_last_error().decode())

    def create(function: Callable[..., int], *arguments: object) -> c_void_p:
        handle = c_void_p()
        must(function(*arguments, byref(handle)))
        return handle

    def write(context: c_void_p, array: NDArray) -> c_void_p:
        layout = DTYPES[array.dtype], array.ndim, (c_int64 * array.ndim)(*array.shape)
        return create(library.tn_tensor_create, context, *layout, c_void_p(array.ctypes.data))

    def read(tensor: c_void_p) -> NDArray:
        view = library.tn_tensor_describe(tensor).contents
        array = np.empty(view.shape[: view.rank], np.float32)
        must(library.tn_tensor_read(tensor, c_void_p(array.ctypes.data), c_size_t(array.nbytes)))
        return array

    def open_model(path: str, threads: int) -> Runner:
        runtime = create(library.tn_runtime_create, None)
        for flag in flags:
            must(library.tn_flag_set(runtime, *flag))
        own = threading.local()

        def new_context() -> c_void_p:
            own.context = create(library.tn_context_create, runtime)
            must(library.tn_context_set_backend(own.context, b"onednn"))
            must(library.tn_context_set_threads(own.context, threads))
            return own.context

        new_context()
        graph = create(importer.tn_onnx_load, runtime, os.fsencode(path), None)
        count = library.tn_graph_input_count(graph)
        names = [library.tn_graph_input(graph, i).contents.name.decode() for i in range(count)]
        output_count = library.tn_graph_output_count(graph)

        def run(inputs: dict[str, NDArray]) -> NDArray:
            context = getattr(own, "context", None) or new_context()
            must(library.tn_scope_begin(context))
            tensors = (c_void_p * count)(*(write(context, inputs[name]) for name in names))
            outputs = (c_void_p * output_count)()
            must(library.tn_graph_run(context, graph, tensors, count, outputs, output_count))
            result = read(c_void_p(outputs[0]))
            must(library.tn_scope_end(context))
            return result

        return run

    return open_model


class SessionRunner:
    def __init__(self, session: Any) -> None:
        self.session = session

    def __call__(self, inputs: dict[str, NDArray]) -> NDArray:
        return self.session.run(None, inputs)[0]


def onnx_runtime(provider: str = "CPUExecutionProvider") -> Opener:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def open_model(path: str, threads: int) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, [provider], enable_fallback=False)
        return SessionRunner(session)

    return open_model


def register_provider() -> str:
    """As a C program would, without Tenon's Python package. Returns the provider's name."""
    import onnxruntime

    library = BUILD / "lib/libonnxruntime_providers_tenon.so"
    onnxruntime.register_execution_provider_library("Tenon", str(library))
    return "TenonExecutionProvider"


def provider() -> Opener:
    onnx_runtime()
    return onnx_runtime(register_provider())


def open_vino(precision: str = "f32") -> Opener:
    """Compiles the model for each shape, which is OpenVINO's fastest way."""
    sys.modules["openvino_telemetry"] = None  # without it, OpenVINO reports nothing
    import openvino

    def open_model(path: str, threads: int) -> Runner:
        core = openvino.Core()
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "LATENCY",
        }
        requests = {}

        def compile_for(inputs: dict[str, NDArray]) -> openvino.CompiledModel:
            model = core.read_model(path)
            model.reshape({name: list(array.shape) for name, array in inputs.items()})
            # Unless told to use hyperthreads, it takes no more threads than there are cores.
            for extra in ({}, {"ENABLE_HYPER_THREADING": True}):
                compiled = core.compile_model(model, "CPU", settings | extra)
                if compiled.get_property("INFERENCE_NUM_THREADS") == threads:
                    return compiled
            raise RuntimeError(f"OpenVINO will not use {threads} threads on this machine")

        def run(inputs: dict[str, NDArray]) -> NDArray:
            shapes = tuple(array.shape for array in inputs.values())
            if shapes not in requests:
                requests[shapes] = compile_for(inputs).create_infer_request()
            return requests[shapes].infer(inputs, share_inputs=True, share_outputs=True)[0]

        return run

    return open_model


ENGINES: dict[str, Callable[[], Opener]] = {
    "Tenon": tenon,
    "Tenon in bfloat16": lambda: tenon((b"onednn.bfloat16", b"true")),
    "ONNX Runtime": onnx_runtime,
    "Provider": provider,
    "OpenVINO": open_vino,
    "OpenVINO in bfloat16": lambda: open_vino("bf16"),
}
