"""Checks a GPU with the conformance kit, and times it against CLBlast and eager PyTorch."""

import argparse
import ctypes
import json
import platform
import statistics
import subprocess
import sys
import time
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

PRODUCTS = ((1, 4096, 4096), (128, 384, 1536), (1024, 1024, 1024))  # rows, depth, columns
ROW_MAJOR, AS_IT_IS, COPY_HOST_PTR = 101, 111, 1 << 5
TOKENS = 128


def tenon_says(*words):
    return json.loads(subprocess.run(["tenon", *words, "--json"], stdout=subprocess.PIPE).stdout)


def report_kit(backend, case_count):
    limit = ["--case-count", case_count] if case_count else []
    result = tenon_says("check", "--backend", backend, "--timeout", "120", *limit)
    failures = [case for case in result["cases"] if case["outcome"] == "failed"]
    print(f"\n## The kit\n\n{result['passed']} passed, and {len(failures)} failed.")
    for case in failures[:20]:
        print(f"- `{json.dumps(case)}`")
    return not failures


def medians(runs, rounds):
    """In milliseconds. The runs take turns, after two that warm them up."""
    times = [[] for _ in runs]
    for _ in range(2 + rounds):
        for run, taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(taken[2:]) for taken in times]


def print_row(title, own, peer_name, peer, rounds):
    """`peer` is a function, or the reason for having none."""
    if callable(peer):
        ours, theirs = medians([own, peer], rounds)
        print(f"| {title} | {ours:.3f} | {peer_name} | {theirs:.3f} | {ours / theirs:.2f} |")
    else:
        print(f"| {title} | {medians([own], rounds)[0]:.3f} | {peer} | | |")


def clblast_product(backend, a, b):
    """On a queue of its own, in the backend's context."""
    import tenon

    if not backend.startswith("opencl"):
        return "CLBlast needs opencl"
    opencl, clblast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
    opencl.clCreateCommandQueue.restype = opencl.clCreateBuffer.restype = c_void_p
    context, device = (
        c_void_p(tenon.get_native(backend, k)) for k in ("cl_context", "cl_device_id")
    )
    queue = c_void_p(opencl.clCreateCommandQueue(context, device, c_size_t(0), None))

    def matrix(values):
        size, data = c_size_t(values.nbytes), c_void_p(values.ctypes.data)
        buffer = opencl.clCreateBuffer(context, c_size_t(COPY_HOST_PTR), size, data, None)
        return c_void_p(buffer), c_size_t(0), c_size_t(values.shape[1])

    sizes = [c_size_t(size) for size in (a.shape[0], b.shape[1], a.shape[1])]
    operands = c_float(1), *matrix(a), *matrix(b), c_float(0), *matrix(a @ b)

    def run():
        status = clblast.CLBlastSgemm(
            ROW_MAJOR, AS_IT_IS, AS_IT_IS, *sizes, *operands, byref(queue), None
        )
        assert status == 0 and opencl.clFinish(queue) == 0, f"CLBlast fails with {status}"

    return run


def report_product(options, rows, depth, columns):
    import numpy as np
    import tenon

    random = np.random.default_rng(0)
    a, b = (random.random(shape, np.float32) for shape in ((rows, depth), (depth, columns)))
    x, y = (tenon.tensor(each).prefetch(options.backend) for each in (a, b))
    np.testing.assert_allclose(np.asarray(tenon.ops.MatMul(x, y)), a @ b, rtol=1e-4)
    peer = clblast_product(options.backend, a, b)
    title = f"MatMul {rows} x {depth} x {columns}"
    crossed = [space.bytes_in for space in tenon.memory().values()]
    print_row(title, lambda: tenon.ops.MatMul(x, y).wait(), "CLBlast", peer, options.rounds)
    assert crossed == [space.bytes_in for space in tenon.memory().values()], "a transfer was timed"


def eager_model(name, inputs, device):
    """The same architecture in float32. Its weights' values do not change its time."""
    try:
        import torch
        from torchvision.models import resnet50
        from transformers import BertConfig, BertModel
    except ImportError as error:
        return f"no {error.name}"
    device = device or torch.accelerator.current_accelerator(check_available=True)
    if not device:
        return "PyTorch sees no GPU"
    torch.backends.cudnn.allow_tf32 = False
    minilm = BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    model = BertModel(minilm, add_pooling_layer=False) if name == "minilm" else resnet50()
    model.eval().to(device)

    @torch.inference_mode()
    def run():
        return model(*(torch.from_numpy(each).to(device) for each in inputs.values()))[0].cpu()

    return run


def report_model(options, name):
    import numpy as np
    import tenon

    path = options.models / f"{name}.onnx"
    if not path.exists():
        print(f"| {name} | | the model is missing | | |")
        return
    ones = np.ones((1, TOKENS), np.int64)
    inputs = {"input_ids": ones, "attention_mask": ones, "token_type_ids": ones}
    if name == "resnet50":
        inputs = {"image": np.ones((1, 3, 224, 224), np.float32)}
    model = tenon.load_model(path)
    peer = eager_model(name, inputs, options.torch_device)
    print_row(name, lambda: np.asarray(model(inputs)), "PyTorch", peer, options.rounds)


def parse_options():
    parser = argparse.ArgumentParser("gpu-report", description=__doc__)
    parser.add_argument("--backend", default="opencl", help="such as opencl:1 or level_zero")
    parser.add_argument("--rounds", type=int, default=20, help="timed runs of each side")
    parser.add_argument("--case-count", help="shortens the kit, as for 'tenon check'")
    parser.add_argument("--torch-device", help="such as cuda:1; by default PyTorch's first GPU")
    parser.add_argument("--models", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    options = parse_options()
    import tenon  # after the options, whose help needs no build

    print(f"# Tenon {tenon.__version__} on {options.backend}\n\n- {platform.platform()}")
    for each in tenon_says("list")["backends"]:
        print(f"- {each['name']}: {each['description'] or each['reason'] or 'available'}")
    try:
        with tenon.backend(options.backend, fallback=False):
            passed = report_kit(options.backend, options.case_count)
            print(
                "\n## Speed\n\n| In float32 | ms | Peer | Its ms | Ratio |\n|---|--:|---|--:|--:|"
            )
            for sizes in PRODUCTS:
                report_product(options, *sizes)
            for name in "minilm", "resnet50":
                report_model(options, name)
    except tenon.Error as error:
        sys.exit(f"gpu-report: {error}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
