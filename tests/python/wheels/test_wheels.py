"""Installs Tenon as a user does, into fresh environments outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

RUN_MODEL = """
import sys, numpy as np, tenon
model, sample = tenon.load_model(sys.argv[1]), np.load(sys.argv[2])
with tenon.backend("reference"):
    expected = model(sample).numpy()
with tenon.backend("onednn", threads=2):
    np.testing.assert_allclose(model(sample), expected, rtol=1e-4, atol=1e-4)
    assert any(node.backend == "onednn" for node in model.explain(sample))
print(open("/proc/self/maps").read())
"""

BESIDE_PEERS = """
import importlib, os, sys
sys.path.append(sys.argv[1])
for name in sys.argv[2:]:
    importlib.import_module(name)
import numpy as np, tenon, torch
a = torch.rand(256, 256)
expected = (a @ a).numpy()
def check():
    with tenon.backend("onednn", threads=2, fallback=False):
        np.testing.assert_allclose(tenon.ops.MatMul(a, a), expected, rtol=1e-4)
check()
if os.fork() == 0:
    check()
    os._exit(0)
assert os.wait()[1] == 0
"""


IN_A_SESSION = """
import sys
sys.path.append(sys.argv[1])
import numpy as np, onnxruntime, tenon.onnxruntime
tenon.onnxruntime.register()
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(sys.argv[2], options, ["TenonExecutionProvider"])
with tenon.profile() as profile:
    print(session.run(None, {"image": np.load(sys.argv[3])})[0].argmax())
assert "onednn" in profile.by("backend")
"""


UNDER_TORCH_COMPILE = """
import sys
sys.path.append(sys.argv[1])
import torch
model, x = torch.nn.Linear(64, 32), torch.rand(16, 64)
fast = torch.compile(model, backend="tenon", options={"backend": "onednn", "fallback": False})
with torch.no_grad():
    torch.testing.assert_close(fast(x), model(x))
import tenon.torch
assert [node.backend for node in tenon.torch.explain(fast, x).segments[0]] == ["onednn"]
"""


FROM_THE_README = """
import sys
sys.path.append(sys.argv[1])
setup, hosts = sys.argv[2].rsplit("\\n\\n", 1)
exec(setup)
for line in hosts.splitlines():
    with tenon.profile() as profile:
        exec(line)
    print("my_relu" in {entry.plugin for entry in profile.entries})
"""


class Place:
    """A folder to work in, where commands see nothing of the checkout or its build."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TENON_", "PYTHON"))
        } | {"TMPDIR": str(folder), "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_COMPILE": "0"}

    def run(self, *command, succeeds=True, **variables):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def environment(self, name):
        self.run(sys.executable, "-m", "venv", name)
        return self.folder / name / "bin"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return Place(tmp_path_factory.mktemp("wheels"))


@pytest.fixture(scope="module")
def source(place, files):
    """A repository with the checkout's files as they are now, committed or not."""
    folder = place.folder / "source"
    listing = place.run("git", "-C", files.root, "ls-files", "-z", "-co", "--exclude-standard")
    for name in listing.split("\0"):
        if (files.root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(files.root / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The source"]):
        place.run(*git, *step)
    return folder


@pytest.fixture(scope="module")
def wheel(place, files):
    place.run(files.root / "scripts/build-wheel", place.folder / "dist")
    (path,) = place.folder.glob("dist/tenon_runtime-*-cp311-abi3-manylinux_2_28_x86_64.whl")
    return path


@pytest.fixture(scope="module")
def installed(place, wheel):
    commands = place.environment("from wheel")
    place.run(commands / "python", "-m", "pip", "install", "--only-binary", ":all:", wheel)
    return commands


@pytest.fixture(scope="module", params=["wheel", "git"])
def either(request, place):
    """Each way to install it."""
    if request.param == "wheel":
        return request.getfixturevalue("installed")
    commands = place.environment("from_git")
    place.run(commands / "pip", "install", f"git+file://{request.getfixturevalue('source')}")
    return commands


@pytest.fixture(scope="module")
def tree(installed):
    (path,) = installed.parent.glob("lib/*/site-packages/tenon_tree")
    return path


def test_it_runs_the_model_on_its_own_libraries(place, either, files):
    maps = place.run(either / "python", "-c", RUN_MODEL, files.model, files.sample)
    for name in ("libtenon.so", "libdnnl", "libhwloc", "libgomp", "libprotobuf-c"):
        (path,) = set(re.findall(rf"(/.*/{name}.*)", maps))
        assert Path(path).is_relative_to(either.parent)


def test_the_wheel_has_onednn_3_which_passes_the_kit(place, installed):
    assert "oneDNN 3." in place.run(installed / "tenon", "list", "--backend", "onednn")
    place.run(installed / "tenon", "check", "--backend", "onednn", "--case-count", "8")


def test_the_wheel_has_the_licence_of_each_library_and_no_path_of_the_build(place, tree, files):
    libraries = {path.name.partition("-tenon-")[0] for path in tree.glob("lib/*-tenon-*")}
    licensed = {path.parent.name for path in tree.glob("share/doc/tenon/bundled/*/*")}
    assert "libdnnl" in libraries and libraries == licensed
    binaries = [tree / "bin/tenon", *tree.glob("lib/**/*.so*"), *tree.glob("../tenon/*.so")]
    paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", place.run("readelf", "--dynamic", *binaries))
    assert {entry.partition("/")[0] for path in paths for entry in path.split(":")} == {"$ORIGIN"}


def test_the_wheel_runs_on_the_oldest_glibc_that_it_names(place, tree, files):
    tools = files.root / "build/manylinux"
    glibc = tools / "x86_64-conda-linux-gnu/sysroot/lib64"
    old = Path(shutil.copytree(tree, place.folder / "on old glibc"))
    for program in "bin/tenon", "lib/tenon/tenon-worker":
        linker = glibc / "ld-linux-x86-64.so.2"
        place.run(tools / "bin/patchelf", "--set-interpreter", linker, old / program)

    def tenon(*arguments):
        return place.run(old / "bin/tenon", *arguments, LD_LIBRARY_PATH=f"{glibc}:{tools}/lib")

    model = files.model, "-i", files.sample, "--backend", "onednn"
    plugin = old / "lib/tenon/plugins/onednn.so"
    assert "glibc 2.28" in tenon("doctor")
    assert '"first_wrong": null' in tenon("compare", *model, "--isolate", plugin, "--json")
    assert "promoted" in tenon("trial", plugin, *model, "--speedup", "0.01")
    tenon("check", "--plugin", plugin, "--case", "Conv", "--case-count", "8")


def test_the_wheel_holds_one_libtenon_and_the_stubs(wheel):
    names = [Path(name).name for name in zipfile.ZipFile(wheel).namelist()]
    assert [name for name in names if name.startswith("libtenon.")] == ["libtenon.so.1"]
    assert {"_core.abi3.so", "_core.pyi", "py.typed", "plugin.h", "tenon-worker"} <= set(names)
    assert {"level_zero.so", "opencl.so", "tenon-judge.so"} <= set(names)


def test_the_wheel_needs_only_the_c_and_cpp_libraries_from_outside(place, installed, tree):
    binaries = [tree / "bin/tenon", *tree.glob("lib/**/*.so*"), *tree.glob("../tenon/*.so")]
    listing = place.run("ldd", *binaries)
    outside = {
        name.partition(".so")[0]
        for name, path in re.findall(r"(\S+) => (.*)", listing)
        if not path.startswith(str(installed.parent))
    }
    assert "libc" in outside
    assert outside <= {"libc", "libm", "librt", "libdl", "libpthread", "libgcc_s", "libstdc++"}


def test_the_command_runs_the_model(place, installed, files):
    command = (installed / "tenon", "run", files.model, "-i", files.sample)
    assert '"onednn"' in place.run(*command, "--backend", "onednn", "--json")


def test_torch_compile_finds_the_backend_by_its_entry_point(place, either):
    import torch

    place.run(either / "python", "-c", UNDER_TORCH_COMPILE, Path(torch.__file__).parents[1])


@pytest.mark.parametrize("order", ["torch tenon onnxruntime", "onnxruntime tenon torch"])
def test_the_wheel_works_and_forks_beside_the_libraries_of_torch(place, installed, order):
    import torch

    peers = Path(torch.__file__).parents[1]
    place.run(installed / "python", "-c", BESIDE_PEERS, peers, *order.split())


def test_it_has_the_provider_and_does_not_need_onnx_runtime(place, either, files):
    import onnxruntime

    assert "onnx" not in place.run(either / "python", "-m", "pip", "list")
    find = "import tenon.onnxruntime as ours; print(ours.get_library_path())"
    assert Path(place.run(either / "python", "-c", find).strip()).is_file()
    peers = Path(onnxruntime.__file__).parents[1]
    printed = place.run(either / "python", "-c", IN_A_SESSION, peers, files.model, files.sample)
    assert printed.split()[-1] == "2"


def test_the_readmes_plugin_serves_three_hosts(place, installed, files):
    import torch

    readme = (files.root / "README.md").read_text()
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", readme, re.DOTALL)))  # each first one
    (place.folder / "relu.c").write_text(blocks["c"])
    (place.folder / "examples").symlink_to(files.root / "examples")
    place.run("sh", "-ec", blocks["sh"], PATH=f"{installed}:{os.environ['PATH']}")
    peers = Path(torch.__file__).parents[1]
    printed = place.run(installed / "python", "-c", FROM_THE_README, peers, blocks["python"])
    assert printed.split()[-3:] == ["True"] * 3


def test_an_active_environment_builds_and_checks_a_plugin(place, installed):
    path = f"{installed}:{os.environ['PATH']}"
    place.run(installed / "tenon", "new", "plain")
    place.run("cmake", "-G", "Ninja", "-S", "plain", "-B", "plain/build", PATH=path)
    place.run("cmake", "--build", "plain/build")
    place.run("ctest", "--test-dir", "plain/build", "--no-tests=error")


@pytest.mark.parametrize("kind", ["kernel", "ops", "backend"])
def test_a_template_builds_a_wheel_that_is_found_once_installed(place, installed, kind):
    name = f"acme-{kind}"
    pip = (installed / "python", "-m", "pip")
    place.run(installed / "tenon", "new", name, "--kind", kind)
    place.run(*pip, "wheel", "--no-deps", "-w", f"{name}/dist", f"./{name}")
    (built,) = place.folder.glob(f"{name}/dist/*-py3-none-linux_*.whl")
    (metadata,) = [name for name in zipfile.ZipFile(built).namelist() if name.endswith("/METADATA")]
    assert b"Requires-Dist" not in zipfile.ZipFile(built).read(metadata)
    place.run(*pip, "install", "--no-index", built)
    loaded = "import tenon; print(*(p.name for p in tenon.plugins() if p.state == 'loaded'))"
    assert name in place.run(installed / "python", "-c", loaded).split()
    assert name in place.run(installed / "tenon", "list")
    place.run(*pip, "uninstall", "--yes", f"tenon-plugin-{name}")


def test_a_source_build_without_onednn_names_the_package(place, source):
    hidden = "-Ccmake.define.TENON_DNNL_LIBRARY=OFF"
    command = (sys.executable, "-m", "pip", "wheel", "--no-deps", hidden, source)
    assert "install libdnnl-dev" in " ".join(place.run(*command, succeeds=False).split())
