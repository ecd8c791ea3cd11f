"""ONNX models as Python functions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from . import _core, _foreign
from ._errors import MissingFileError, NotFoundError
from ._op import FALLBACK, INHERITED, Slots
from ._tensor import Tensor, as_tensor, borrow, is_literal, literal_as
from ._text import plain

_PLACEMENTS = ("", "kernel", "region", "view", "folded", "unused", "dynamic")

# An argument that had to be copied, the copy, and its values before the run.
_Copies = list[tuple[Any, Tensor, bytes]]


@dataclass(frozen=True)
class ModelPort:
    """An input or an output of a model. None stands for what the model leaves open."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None  # a free size is its name, if it has one
    optional: bool

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape or ())
        shape = "" if self.shape is None else f"[{sizes}]"
        return plain(f"{self.name}: {self.dtype or 'any'}{shape}")


@dataclass(frozen=True)
class NodeInfo:
    """Where a node runs, and why."""

    name: str
    op: str
    placement: str  # "kernel", "region", "view", "folded", "unused" or "dynamic"
    backend: str
    plugin: str
    kernel: str
    implementation: str
    reason: str  # why the kernels before this one were passed by
    outputs: str
    region: int | None  # shared by the nodes that are fused into one
    inherited: bool
    fallback: bool


class Model:
    """A model, from `load_model`. Any number of threads may call it at once."""

    __module__ = "tenon"
    inputs: tuple[ModelPort, ...]
    outputs: tuple[ModelPort, ...]

    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph
        self.inputs = tuple(ModelPort(*port) for port in graph.ports(False))
        self.outputs = tuple(ModelPort(*port) for port in graph.ports(True))
        self._indices = {port.name: index for index, port in enumerate(self.inputs)}
        self._new_outputs = (None,) * len(self.outputs)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs it on inputs given by position, by name, or in one mapping.

        It returns a Tensor, or if the model has several outputs a tuple of them.
        """
        results = self._run(inputs, named, self._new_outputs)
        return results[0] if len(results) == 1 else results

    def run(
        self, inputs: Mapping[str, Any], out: Mapping[str, Any] | None = None
    ) -> dict[str, Tensor]:
        """Runs it, and returns the outputs by name. `out` names arrays to write some into."""
        names = [port.name for port in self.outputs]
        out = out or {}
        if unknown := set(out) - set(names):
            raise TypeError(f"{self!r} has no output {min(unknown)!r}")
        slots = tuple(as_tensor(out[name], copy=False) if name in out else None for name in names)
        return dict(zip(names, self._run((), inputs, slots), strict=True))

    def explain(self, /, *inputs: Any, **named: Any) -> list[NodeInfo]:
        """Plans it for these inputs, and says where each node runs."""
        nodes = []
        for row in self._graph.explain(self._bind(inputs, named, [])):
            flags = row.pop("flags")
            row["placement"] = _PLACEMENTS[row["placement"]]
            row["region"] = None if row["region"] < 0 else row["region"]
            inherited, fallback = bool(flags & INHERITED), bool(flags & FALLBACK)
            nodes.append(NodeInfo(**row, inherited=inherited, fallback=fallback))
        return nodes

    def draw(self, path: str | os.PathLike[str], /, *inputs: Any, **named: Any) -> None:
        """Writes the plan for these inputs as a Graphviz picture."""
        self._graph.draw(self._bind(inputs, named, []), os.fsencode(path))

    def _run(
        self, inputs: tuple[Any, ...], named: Mapping[str, Any], outputs: Slots
    ) -> tuple[Tensor, ...]:
        copies: _Copies = []
        results = self._graph.run(self._bind(inputs, named, copies), outputs)
        for argument, copy, before in copies:
            if copy.tobytes() != before:  # an op has written that input
                _foreign.write_back(argument, copy)
        return results

    def _bind(self, inputs: tuple[Any, ...], named: Mapping[str, Any], copies: _Copies) -> Slots:
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            return self._bind((), {**inputs[0], **named}, copies)
        if len(inputs) > len(self.inputs):
            raise TypeError(f"{self!r} got {len(inputs)} inputs")
        values = [*inputs, *[None] * (len(self.inputs) - len(inputs))]
        for name, value in named.items():
            if name not in self._indices:
                raise TypeError(f"{self!r} has no input {name!r}")
            if self._indices[name] < len(inputs):
                raise TypeError(f"{self!r} got {name!r} twice")
            values[self._indices[name]] = value
        return tuple(map(self._convert, values, self.inputs, repeat(copies)))

    def _convert(self, value: Any, port: ModelPort, copies: _Copies) -> Tensor | None:
        if isinstance(value, Tensor) or (value is None and port.optional):
            return value
        if value is None:
            raise TypeError(f"{self!r} lacks the input {port.name!r}")
        result, copied = (
            (literal_as(value, port.dtype), True) if is_literal(value) else borrow(value)
        )
        if copied:
            copies.append((value, result, result.tobytes()))
        return result

    def __repr__(self) -> str:
        required = ", ".join(str(port) for port in self.inputs if not port.optional)
        return f"<tenon.Model ({required}) -> ({', '.join(map(str, self.outputs))})>"


def load_model(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    data_folder: str | os.PathLike[str] | None = None,
    allow_missing_ops: bool = False,
) -> Model:
    """Loads an ONNX model from a path, or from its bytes.

    External weights are read from `data_folder`, which defaults to the file's own. With
    `allow_missing_ops`, an op need only be there when the model first runs.
    """
    folder = None if data_folder is None else os.fsencode(data_folder)
    if not isinstance(source, str | os.PathLike):
        return Model(_core.Graph(None, source, folder, allow_missing_ops))
    try:
        return Model(_core.Graph(os.fsencode(source), b"", folder, allow_missing_ops))
    except NotFoundError as error:
        raise MissingFileError(str(error)) from None
