"""The plugins whose kernels and device functions are mutated, and how to build and check one."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
INCLUDES = [f"-I{ROOT}/abi", f"-I{ROOT}/sdk/include"]
COMPILE = ["cc", "-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden", "-w", *INCLUDES]


@dataclass(frozen=True)
class Subject:
    name: str
    folder: str
    # Each file to mutate, with the parts of a default run that can reach it. None is the whole run.
    files: dict[str, list[str] | None]
    libraries: list[str] = field(default_factory=list)


def _core(ops: str) -> list[str]:
    return [f"core/{op}" for op in ops.split()]


ELEMENTWISE = "Add Pow Div Mod Min Where Cast Floor Sub Mul Max Equal Less Sqrt"
SUBJECTS = [
    Subject("backend", "sdk/templates/backend", {"kernels.c": None, "device.c": None}),
    Subject(
        "core",
        "sdk/templates/core",
        {
            "elementwise.c": _core(ELEMENTWISE),
            "movement.c": _core("Concat Gather ScatterND"),
            "sums.c": _core("MatMul ReduceSum ReduceMax"),
        },
    ),
    Subject("kernel", "sdk/templates/kernel", {"plugin.c": None}),
    Subject("ops", "sdk/templates/ops", {"plugin.c": None}),
    Subject("toy", "examples/device", {"kernels.c": None, "device.c": None}),
    Subject("matmul", "examples/matmul", {"plugin.c": None}),
    Subject("accel", "examples/accelerator", {"program.c": None, "plugin.c": None}),
    Subject("linalg", "examples/linalg", {"linalg.c": None}, ["-llapacke"]),
]


class Build:
    """A subject, compiled in a folder of its own. One file at a time can be replaced."""

    def __init__(self, subject: Subject, scratch: Path) -> None:
        self.subject = subject
        self.folder = scratch / subject.name
        self.folder.mkdir()
        for source in (ROOT / subject.folder).glob("*.[ch]"):
            (self.folder / source.name).write_text(
                source.read_text().replace("@NAME@", subject.name)
            )
        self.sources = sorted(p.name for p in self.folder.glob("*.c") if p.name != "cases.c")
        for name in self.sources:
            self._run([*COMPILE, "-c", name, "-o", f"{name}.o"]).check_returncode()
        if (self.folder / "cases.c").exists():
            self._run(["cc", *INCLUDES, "cases.c", "-o", "cases"]).check_returncode()
            self._run(["./cases", f"{subject.name}.cases"]).check_returncode()

    def _run(self, command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache")}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            input=text,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def lines(self, file: str) -> list[str]:
        return (self.folder / file).read_text().splitlines()

    def compile(self, lines: list[str]) -> bytes | None:
        """Gives the object code of a file's replacement, or None if it does not compile."""
        done = self._run([*COMPILE, "-I.", "-c", "-xc", "-", "-o", "mutant.o"], "\n".join(lines))
        return (self.folder / "mutant.o").read_bytes() if done.returncode == 0 else None

    def check(self, tenon: Path, file: str) -> str | None:
        """Checks the plugin with what was last compiled in place of `file`. Gives the failure."""
        objects = ["mutant.o" if name == file else f"{name}.o" for name in self.sources]
        plugin = f"./{self.subject.name}.so"
        exports = f"-Wl,--version-script={ROOT}/abi/plugin.map"
        libraries = [*self.subject.libraries, "-lm", "-pthread"]
        self._run(["cc", "-shared", exports, *objects, *libraries, "-o", plugin]).check_returncode()
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        command = [str(tenon), "check", "--plugin", plugin, "--fail-fast", "--timeout", "10"]
        parts = self.subject.files[file]
        for only in [["--case", part] for part in parts] if parts else [[]]:
            done = self._run([*command, "--json", *only])
            if done.returncode != 0:
                return _failure_in(done)
        return None


def _failure_in(done: subprocess.CompletedProcess[str]) -> str:
    for case in json.loads(done.stdout or "{}").get("cases", []):
        if case["outcome"] == "failed":
            return f"{case['name']}: {case['message']}"
    return done.stderr.strip()
