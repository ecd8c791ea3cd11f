"""The commands coverage, compare and bench, with this process's backend, plugins and flags.

They run in another process, so a kernel that crashes or hangs does the caller no harm.
"""

import itertools
import json
import logging
import math
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tenon_tree

from . import _core
from ._errors import Error
from ._model import Model
from ._plugins import PluginInfo, contents_of, kernels, plugin_folders, plugins
from ._settings import current, flags, resolve
from ._tensor import as_tensor
from ._text import plain

Path = str | os.PathLike[str]
Inputs = Mapping[str, Any] | Sequence[Any] | None
Report = dict[str, Any]

_APPLICATION = "(application)"


class _Files:
    """What a command is to read, in a private folder."""

    def __init__(self, folder: str) -> None:
        self._paths = (os.path.join(folder, str(number)) for number in itertools.count())

    def model(self, model: Model | Path) -> str:
        if not isinstance(model, Model):
            return os.fspath(model)
        path = next(self._paths) + ".onnx"
        model.save(path)
        return path

    def plugin(self, plugin: PluginInfo) -> str:
        contents = contents_of(plugin)
        if contents is None:
            return plugin.path
        path = next(self._paths) + ".so"
        with open(path, "wb") as file:
            file.write(contents)
        return path

    def tensor(self, value: Any) -> str:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        path = next(self._paths) + ".pb"
        _core.write_tensor(as_tensor(value), os.fsencode(path))
        return path

    def inputs(self, inputs: Inputs) -> list[str]:
        if isinstance(inputs, Mapping):
            return [f"--input={name}={self.tensor(value)}" for name, value in inputs.items()]
        if inputs is not None and not isinstance(inputs, list | tuple):
            raise TypeError("the inputs are a mapping from names, or a list or a tuple")
        return [f"--input={self.tensor(value)}" for value in inputs or ()]


def _own_settings(files: _Files) -> list[str]:
    backend, threads, fallback, _, _ = resolve(current.get())
    options = [f"--backend={backend}"] if backend else []
    options += [f"--threads={threads}"] if threads else []
    options += [] if fallback else ["--no-fallback"]
    searched = {folder.path for folder in plugin_folders()}
    for plugin in plugins():
        is_found = os.path.dirname(plugin.path) in searched
        if plugin.state == "loaded" and plugin.path and (plugin.isolated or not is_found):
            option = "isolate" if plugin.isolated else "plugin"
            options.append(f"--{option}={files.plugin(plugin)}")
    for flag in flags().values():
        if flag.origin == "api" and flag.name != "call.capture":
            options.append(f"--flag={flag.name}={flag.value}")
    return options


def _warn_of_python_kernels() -> None:
    if names := sorted({each.op for each in kernels() if each.plugin == _APPLICATION}):
        text = f"this process's own kernels cannot take part: {', '.join(names)}"
        warnings.warn(plain(text), RuntimeWarning, stacklevel=4)


def _run(files: _Files, command: str, options: Iterable[str], operands: Iterable[str]) -> Report:
    _warn_of_python_kernels()
    words = [command, "--json", *_own_settings(files), *options, "--", *operands]
    done = subprocess.run(
        [tenon_tree._COMMAND, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=tenon_tree._command_environment(),
        check=False,
    )
    lines = done.stderr.decode(errors="backslashreplace").splitlines()
    said = [plain(line.removeprefix("tenon: ")) for line in lines]
    outcome = said.pop() if done.returncode > 0 and said else None
    for line in said:
        logging.getLogger("tenon").warning("%s", line.removeprefix("warning: "))
    try:
        report: Report = json.loads(done.stdout)
    except json.JSONDecodeError:
        raise Error(outcome or f"tenon {command} ended with status {done.returncode}") from None
    return report


def coverage(models: Model | Path | Sequence[Model | Path], inputs: Inputs = None) -> Report:
    """The kernels that the backend lacks for these models: `missing`, the most valuable first."""
    several = [models] if isinstance(models, Model | str | os.PathLike) else models
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(folder)
        return _run(
            files, "coverage", files.inputs(inputs), [files.model(each) for each in several]
        )


def compare(
    model: Model | Path,
    inputs: Inputs = None,
    *,
    case_folder: Path | None = None,
    timeout: float = 30,
) -> Report:
    """Judges each step of a run against the reference. `first_wrong` is None if all are right.

    `case_folder` gets the case that shows the fault. A step that lasts `timeout` seconds has hung.
    """
    options = [f"--timeout={math.ceil(timeout)}"]
    options += [] if case_folder is None else [f"--output-folder={os.fspath(case_folder)}"]
    with tempfile.TemporaryDirectory() as scratch:
        files = _Files(scratch)
        return _run(files, "compare", [*options, *files.inputs(inputs)], [files.model(model)])


def _attribute_text(files: _Files, value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(_attribute_text(files, item) for item in value)
    if isinstance(value, str | int | float):
        return str(int(value) if isinstance(value, bool) else value)
    return files.tensor(value)


def _bench_options(against: Path | None, runs: int | None) -> list[str]:
    options = [] if against is None else [f"--against={os.fspath(against)}"]
    return options if runs is None else [*options, f"--runs={runs}"]


def bench(
    subject: Model | Path,
    inputs: Inputs = None,
    *,
    against: Path | None = None,
    runs: int | None = None,
) -> Report:
    """Times a model, or a folder of cases. `against` is a backend, or another build's file."""
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(folder)
        options = [*_bench_options(against, runs), *files.inputs(inputs)]
        return _run(files, "bench", options, [files.model(subject)])


def bench_op(
    op: str, /, *inputs: Any, against: Path | None = None, runs: int | None = None, **attrs: Any
) -> Report:
    """The same for one op. An input is an array, None, or a text such as "float32:64x128"."""
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(folder)
        options = _bench_options(against, runs)
        options += [f"--attr={name}={_attribute_text(files, each)}" for name, each in attrs.items()]
        operands = ["" if each is None else files.tensor(each) for each in inputs]
        return _run(files, "bench", options, [op, *operands])
