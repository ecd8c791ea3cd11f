"""The rows that C and C++ programs measure: calls, hot loads, large ops and planning."""

import importlib.metadata
import importlib.util
import math
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, HERE, Row, command, interleave, program, run_together

PLUGINS = 100
BY_NAME = {"name": "output supplied", "allocating": "output allocated"}


def build_peer(module: str, distribution: str, libraries: list[str]) -> Path:
    """Compiles peers/MODULE.cpp against the installed wheel, unless that is done."""
    source = HERE / "peers" / f"{module}.cpp"
    target = BUILD / f"{module}-{importlib.metadata.version(distribution)}"
    newest = max(source.stat().st_mtime, (HERE / "timing.h").stat().st_mtime)
    if not target.exists() or target.stat().st_mtime < newest:
        package = Path(importlib.util.find_spec(module).origin).parent
        paths = [f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib"]
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-O3", "-DNDEBUG"]
        subprocess.run([*compiler, source, "-o", target, *paths, *libraries], check=True)
    return target


def make_crowd() -> Path:
    folder = BUILD / "crowd"
    folder.mkdir(mode=0o755, exist_ok=True)
    template = (BUILD / "tests/fixtures/crowd.so").read_bytes()
    for index in range(PLUGINS):
        name = f"crowd_{index:03}"
        (folder / f"{name}.so").write_bytes(template.replace(b"crowd_000", name.encode()))
    return folder


def calls(rounds: int) -> Iterator[Row]:
    tenon = program("calls")
    figures = interleave(
        {
            "tenon": command(tenon, 1),
            "tvm": command(build_peer("tvm_ffi", "apache-tvm-ffi", ["-ltvm_ffi"])),
            "torch": command(build_peer("torch", "torch", ["-ltorch_cpu", "-lc10"])),
            "crowd": command(tenon, 1, make_crowd()),
            "threads": command(tenon, 2),
            "processes": lambda: run_together([tenon, 1], [tenon, 1]),
        },
        rounds,
    )
    own, tvm, crowd = figures["tenon"], figures["tvm"], figures["crowd"]
    if crowd["kernels"] - own["kernels"] != 100 * PLUGINS:
        raise SystemExit("the crowd of plugins did not all load")
    yield Row("Prepared call", "ns", own["prepared"], "TVM-FFI by handle", tvm["handle"], 0.5)
    yield Row("Call by handle", "ns", own["handle"], "libtorch", figures["torch"]["handle"], 0.15)
    for key, output in BY_NAME.items():
        yield Row(f"Call by name, {output}", "ns", own[key], "TVM-FFI by name", tvm[key], 0.6)
        crowded = "... with 100 plugins and 10,000 kernels"
        yield Row(crowded, "ns", crowd[key], "without them", own[key], 1.1)
        threads, processes = figures["threads"][key], figures["processes"][key]
        yield Row("... from two threads", "ns", threads, "two processes", processes, 1.1)
    for key, count in run_together([program("counts")]).items():
        yield Row(f"{key.capitalize()} in 1,000 warm calls and plans", "", count, limit=0)


def hot(rounds: int) -> Iterator[Row]:
    plugins = {name: BUILD / f"tests/fixtures/{name}.so" for name in ("quick", "sleepy")}
    sides = {name: command(program("hot"), path, BUILD) for name, path in plugins.items()}
    quick, sleepy = interleave(sides, rounds).values()
    yield Row("From a closed file to its first call, with the probe", "ms", quick["ms"], limit=20)
    work = "Another thread's longest call, while a plugin is slow to load"
    yield Row(work, "ms", sleepy["longest_ms"], "that load", sleepy["ms"], 0.05)


def large(thread_counts: list[int], rounds: int) -> Iterator[Row]:
    names = {"MatMul": "MatMul, 1024 cubed", "Conv": "Conv 3x3, 2x128x56x56"}
    for op, name in names.items():
        for threads in thread_counts:
            sides = {
                side: command(program("large"), op, side, threads) for side in ("tenon", "onednn")
            }
            own, direct = interleave(sides, rounds, min).values()
            if not math.isclose(own["checksum"], direct["checksum"], rel_tol=1e-6):
                raise SystemExit(f"{op} through Tenon differs from oneDNN's")
            work = f"{name}, {threads} thread{'s' * (threads > 1)}"
            yield Row(work, "ms", own["ms"], "oneDNN directly", direct["ms"], 1.03)


def planning(rounds: int) -> Iterator[Row]:
    sizes = {str(nodes): command(program("planning"), nodes) for nodes in (100_000, 10_000)}
    big, small = interleave(sizes, rounds).values()
    yield Row("Planning 100,000 nodes", "ms", big["ms"], "10,000 nodes", small["ms"], 15)
