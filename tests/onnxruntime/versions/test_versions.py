"""ONNX Runtime's real headers, and its releases from the one before the oldest to the newest."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sessions import BUILD, CPU, ROOT, TOY, Session, in_new_process, model, noise

HERE = Path(__file__).parent
HEADERS = Path(sys.prefix, "onnxruntime-headers/include/onnxruntime/core/session")
INTERFACE = ROOT / "host/onnxruntime/binary/interface.h"
EXAMPLE = ROOT / "examples/onnxruntime"
SHAPES = ROOT / "examples/model/shapes.onnx"
RELEASES = ["1.23", "1.24", "1.25", "newest"]
STRICT = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-isystem", HEADERS]


def packages_of(release):
    is_newest = release == "newest"
    return (
        Path(onnxruntime.__file__).parents[1]
        if is_newest
        else Path(sys.prefix, f"onnxruntime-{release}")
    )


def in_release(release, code, *arguments):
    path = f"{packages_of(release)}:{os.environ['PYTHONPATH']}"
    return in_new_process(code, *arguments, PYTHONPATH=path)


def run(*command, **variables):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def must(*command, **variables):
    done = run(*command, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def build_programs(folder, libraries):
    """Against the C library in a wheel, which lacks the name that the loader looks for."""
    (library,) = libraries.glob("libonnxruntime.so.*")
    folder.mkdir()
    link = folder / "libonnxruntime.so.1"
    link.symlink_to(library)
    (folder / "libonnxruntime_providers_shared.so").symlink_to(
        libraries / "libonnxruntime_providers_shared.so"
    )
    found = f"-DONNXRUNTIME_INCLUDE_DIR={HEADERS}", f"-DONNXRUNTIME_LIBRARY={link}"
    must("cmake", "-G", "Ninja", "-S", EXAMPLE, "-B", folder, *found)
    must("cmake", "--build", folder)
    must("cc", *STRICT, HERE / "endings.c", link, f"-Wl,-rpath,{folder}", "-o", folder / "endings")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has Tenon's Debian packages, unpacked, and the two programs for each release."""
    folder = tmp_path_factory.mktemp("programs")
    components = "CPACK_COMPONENTS_ALL=runtime;onnx;onnxruntime;onednn"
    config = BUILD / "CPackConfig.cmake"
    must("cpack", "--config", config, "-G", "DEB", "-D", components, "-B", folder / "packages")
    for package in folder.glob("packages/*.deb"):
        must("dpkg-deb", "--extract", package, folder / "tenon")
    for release in RELEASES:
        build_programs(folder / release, packages_of(release) / "onnxruntime/capi")
    layer = model("(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, w) }", w=noise(64, 64))
    onnx.save(layer, folder / "layer.onnx")
    return folder


def provider_in(folder):
    (path,) = folder.glob("tenon/**/libonnxruntime_providers_tenon.so")
    return path


def compare_with_headers(declarations):
    return run("cc", *STRICT, "-I", declarations.parent, "-fsyntax-only", HERE / "interface.c")


def test_our_declarations_are_those_of_the_real_headers():
    assert compare_with_headers(INTERFACE).stderr == ""


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("X(93, void", "X(94, void", "the slot of ReleaseStatus"),
        (
            "HardwareDevice_Type, (const ",
            "HardwareDevice_Type, (",
            "the type of HardwareDevice_Type",
        ),
        ("NONE(GetStats)", "", "the place of AllocOnStream"),
        ("F(bool, IsStreamAware", "F(int, IsStreamAware", "the type of IsStreamAware"),
        ("X(ORT_FAIL, 1)", "X(ORT_FAIL, 2)", "ORT_FAIL"),
    ],
)
def test_that_comparison_finds_a_planted_fault(tmp_path, right, wrong, message):
    (tmp_path / INTERFACE.name).write_text(INTERFACE.read_text().replace(right, wrong))
    assert message in compare_with_headers(tmp_path / INTERFACE.name).stderr


def test_the_sources_that_need_those_headers_pass_the_linter():
    sources = [EXAMPLE / "main.c", HERE / "endings.c", HERE / "interface.c"]
    must(shutil.which("clang-tidy"), "--quiet", *sources, "--", *STRICT, "-I", INTERFACE.parent)


@pytest.mark.parametrize("release", RELEASES)
def test_the_c_example_runs_from_the_debian_packages(folder, release):
    command = folder / release / "session", provider_in(folder), SHAPES, "onednn"
    done = must(*command)
    alone = Session(str(SHAPES), CPU)
    wanted = alone(image=np.ones([1, *alone.get_inputs()[0].shape[1:]], np.float32))
    assert "Tenon claims 12 of the graph's 12 nodes for 'onednn'" in done.stderr
    np.testing.assert_allclose(np.float32(done.stdout.split()[1:]), wanted.ravel(), atol=1e-4)


@pytest.mark.parametrize("release", RELEASES)
def test_the_c_example_runs_a_plugin_and_its_own_op(folder, release, tmp_path):
    path = tmp_path / "own.onnx"
    text = "(float[N, 64] x) => (float[N, 64] y) { a = MatMul(x, w) y = toy.RequireFinite(a) }"
    onnx.save(model(text, domains=["toy"], w=noise(64, 64)), path)
    done = must(folder / release / "session", provider_in(folder), path, "toy", TOY)
    assert "Tenon claims 2 of the graph's 2 nodes for 'toy'" in done.stderr
    np.testing.assert_allclose(
        np.float32(done.stdout.split()[1:]), noise(64, 64).sum(0)[:8], atol=1e-3
    )


@pytest.mark.parametrize("release", ["1.23", "newest"])
@pytest.mark.parametrize(
    "steps",
    ["rsixue", "rsiuixe", "rsuixe", "rsixe", "rsi", "rsiu", "rsixursixue", "arsi", "rsia", "arsiu"],
)
def test_a_c_program_releases_unregisters_and_exits_in_any_order(folder, release, steps):
    command = folder / release / "endings", provider_in(folder), folder / "layer.onnx", steps
    must(*command, MALLOC_PERTURB_="165")


BY_DEVICE = """
    import json, sys
    from sessions import *

    def open_session(source, provider, threads=0, **given):
        settings = options(enable_profiling=True, intra_op_num_threads=threads)
        settings.profile_file_prefix = sys.argv[1]
        settings.register_custom_ops_library(tenon.onnxruntime.get_library_path())
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
        settings.add_provider_for_devices(devices, given)
        return onnxruntime.InferenceSession(source.SerializeToString(), settings)

    def providers_in(session):
        events = json.loads(Path(session.end_profiling()).read_text())
        nodes = [event["args"] for event in events if event["cat"] == "Node"]
        return [node["provider"] for node in nodes if not node["op_name"].startswith("Memcpy")]

    tenon.load_plugin(TOY)
    tenon.load_plugin(fixture("onnxruntime_spy"))
    w = noise(256, 256)
    source = model(
        "(float[300, 256] x, float gain) => (float[300, 256] y) { a = MatMul(x, w) b = Hardmax(a) "
        "c = MatMul(b, w) d = Mul(c, gain) y = toy.RequireFinite(d) }",
        domains=["toy"], w=w)
    for provider in HOST, DEVICE:
        session = open_session(source, provider, backend="toy")
        for x in noise(300, 256, seed=1), noise(300, 256, seed=2):
            (y,) = session.run(None, {"x": x, "gain": np.array(2, np.float32)})
            np.testing.assert_allclose(y, 2 * w[(x @ w).argmax(1)], atol=1e-4)
        assert providers_in(session) == [provider, CPU, provider] * 2

    source = model(
        "(float[300, 256] x, bool c) => (y) { a = MatMul(x, w) y = If(c) <"
        "then_branch = t () => (p) { p = MatMul(a, w) }, "
        "else_branch = e () => (q) { q = Neg(a) }> }",
        w=w)
    session = open_session(source, HOST, claim="all")
    (y,) = session.run(None, {"x": x, "c": np.array(False)})
    np.testing.assert_allclose(y, -x @ w, atol=1e-3)
    assert providers_in(session).count(HOST) == (1 if onnxruntime.__version__ < "1.24" else 2)

    source = model("(float[4] x) => (int64[8] y) { y = spy.Look(x, x) }", domains=["spy"])
    assert open_session(source, HOST, threads=3).run(None, {"x": noise(4)})[0][3] == 3
    print(onnxruntime.__version__)
"""


@pytest.mark.parametrize("release", RELEASES)
def test_python_chooses_both_providers_by_device(release, tmp_path):
    printed, _ = in_release(release, BY_DEVICE, tmp_path / "profile")
    assert printed.startswith(onnxruntime.__version__ if release == "newest" else release)


def test_python_chooses_it_by_name_from_1_25_on():
    code = """
        from sessions import *
        source = model("(float[3] x) => (float[3] y) { y = demo.Scale(x) }", domains=["demo"])
        session = Session(source, plugin=fixture("python_scale_2"))
        print(onnxruntime.__version__[:4], dict(session.ours), session(x=np.float32([1, 2, 3])))
    """
    assert in_release("1.25", code)[0] == "1.25 {'Scale': 1} [2. 4. 6.]"


@pytest.mark.parametrize(
    "attempt",
    [
        "ours.register()",
        "onnxruntime.SessionOptions().register_custom_ops_library(ours.get_library_path())",
    ],
)
def test_an_older_release_gets_a_clear_refusal(attempt):
    code = f"""
        import onnxruntime, tenon.onnxruntime as ours
        try:
            {attempt}
        except Exception as error:
            print(error)
    """
    assert "needs ONNX Runtime 1.23 or later, and this is 1.22" in in_release("1.22", code)[0]


def test_an_older_c_library_gets_that_refusal_too(folder):
    """1.22 has the function to register a provider, as slot 301, and another factory's layout."""
    code = """
        import sys
        from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_void_p, cast

        def function(table, slot, result, *parameters):
            return CFUNCTYPE(result, *parameters)(cast(table, POINTER(c_void_p))[slot])

        library, env = CDLL(sys.argv[1]), c_void_p()
        library.OrtGetApiBase.restype = c_void_p
        api = function(library.OrtGetApiBase(), 0, c_void_p, c_int)(22)
        assert not function(api, 3, c_void_p, c_int, c_char_p, c_void_p)(2, b"old", byref(env))
        register = function(api, 301, c_void_p, c_void_p, c_char_p, c_char_p)
        status = register(env, b"Tenon", sys.argv[2].encode())
        print(function(api, 2, c_char_p, c_void_p)(status).decode())
    """
    (library,) = packages_of("1.22").glob("onnxruntime/capi/libonnxruntime.so.*")
    printed, _ = in_new_process(code, library, provider_in(folder))
    assert "needs ONNX Runtime 1.23 or later, and this is 1.22" in printed
