"""Graphs, from ONNX files or from the builder, as Python functions."""

import operator
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from . import _core, _outline
from ._describe import GraphInfo, NodeInfo, TensorSpec, graph_info, node_infos
from ._dtypes import dtype_name
from ._errors import InvalidArgumentError, finding_a_file
from ._ports import ModelPort, Runner, Slots
from ._schema import to_bytes
from ._tensor import Tensor, as_tensor
from ._variables import Variables

_KEPT_SELECTIONS = 8


@dataclass(frozen=True)
class ModelMetadata:
    """What an ONNX file says about itself. `custom` has its own keys, such as a list of labels."""

    __module__ = "tenon"
    producer_name: str = ""
    producer_version: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    graph_name: str = ""
    graph_description: str = ""
    custom: dict[str, str] = field(default_factory=dict)


def _metadata(entries: bytes) -> ModelMetadata:
    words = entries.decode(errors="replace").split("\0")[:-1]
    found: dict[str, dict[str, Any]] = {"field": {}, "custom": {}}
    for kind, key, value in zip(words[::3], words[1::3], words[2::3], strict=True):
        found[kind][key] = int(value) if (kind, key) == ("field", "version") else value
    return ModelMetadata(**found["field"], custom=found["custom"])


def _select(graph: _core.Graph, outputs: tuple[int, ...]) -> "Model":
    return Model(_core.select(graph, outputs))


def _spec(given: Any, port: ModelPort) -> tuple[str, tuple[int, ...]] | None:
    if given is None:
        return None
    if not hasattr(given, "dtype") or not hasattr(given, "shape"):
        raise TypeError(f"the input {port.name!r} takes a TensorSpec or an array, not {given!r}")
    return dtype_name(given.dtype), tuple(map(operator.index, given.shape))


def _index(ports: tuple[ModelPort, ...], kind: str, name: str) -> int:
    names = [port.name for port in ports]
    if name not in names:
        raise InvalidArgumentError(f"the model has no {kind} {name!r}")
    return names.index(name)


class Model(Runner):
    """A model, from `load_model` or a GraphBuilder. Any number of threads may call it at once."""

    __module__ = "tenon"
    inputs: tuple[ModelPort, ...]
    outputs: tuple[ModelPort, ...]
    metadata: ModelMetadata

    def __init__(self, graph: _core.Graph, metadata: bytes = b"") -> None:
        self._graph = graph
        self.metadata = _metadata(metadata)
        self._selection = lru_cache(_KEPT_SELECTIONS)(partial(_select, graph))
        super().__init__(
            tuple(ModelPort(*port) for port, _, _ in _core.ports(graph, False)),
            tuple(ModelPort(*port) for port, _, _ in _core.ports(graph, True)),
        )

    def explain(self, /, *inputs: Any, **named: Any) -> list[NodeInfo]:
        """Plans it for these inputs, and says where each node runs."""
        return node_infos(self._graph.explain(self._bind(inputs, named, [])))

    def explain_pieces(self, /, *inputs: Any, **named: Any) -> list[NodeInfo]:
        """The same for what runs in place of nodes: their pieces, conversions and bodies."""
        return node_infos(self._graph.explain_pieces(self._bind(inputs, named, [])))

    def draw(self, path: str | os.PathLike[str], /, *inputs: Any, **named: Any) -> None:
        """Writes the plan for these inputs as a Graphviz picture."""
        self._graph.draw(self._bind(inputs, named, []), os.fsencode(path))

    def save(self, path: str | os.PathLike[str], /) -> None:
        """Writes it as an ONNX file. Beyond 2 GB its weights go beside it, into PATH.data."""
        with finding_a_file():
            self._graph.save(os.fsencode(path))

    def describe(self) -> GraphInfo:
        """Its nodes, with their attributes and bodies, and its constants."""
        return graph_info(*_core.describe(self._graph))

    def infer(
        self, inputs: Mapping[str, Any] | None = None, *, stand_in: int = 1
    ) -> dict[str, TensorSpec | None]:
        """Each output's type and shape, without running. None if only a run can tell.

        `inputs` maps names to TensorSpecs or arrays. One that is left out is its preset, or as the
        model declares it, with `stand_in` for each open size.
        """
        specs = self.infer_values(inputs, stand_in=stand_in)
        return {port[0]: specs[value] for port, value, _ in _core.ports(self._graph, True)}

    def infer_values(
        self, inputs: Mapping[str, Any] | None = None, *, stand_in: int = 1
    ) -> list[TensorSpec | None]:
        """As `infer`, for every value, by the numbers that `describe` gives."""
        specs = _core.infer(self._graph, self._specs(inputs, stand_in), stand_in)
        return [None if spec is None else TensorSpec(*spec) for spec in specs]

    def advise(
        self, inputs: Mapping[str, Any] | None = None, *, stand_in: int = 1
    ) -> list[NodeInfo]:
        """As `explain`, from what `infer` takes. A node that no kernel takes is "nowhere"."""
        return node_infos(_core.advise(self._graph, self._specs(inputs, stand_in), stand_in))

    def tie(self, input: str, output: str) -> None:
        """Makes an input a variable, which takes that output's value after each run with variables.

        It must come before the model is first run, explained or inferred.
        """
        indices = _index(self.inputs, "input", input), _index(self.outputs, "output", output)
        _core.tie(self._graph, *indices)

    @property
    def ties(self) -> dict[str, str]:
        """The name of the output that each variable is tied to."""
        ports = _core.ports(self._graph, False)
        return {port[0]: self.outputs[tie].name for port, _, tie in ports if tie >= 0}

    def variables(self) -> Variables:
        """A new set of its variables. Each starts as its preset, or with a fixed shape as zeros."""
        return Variables(self._graph, self.inputs, self.outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        # By value, since another machine may lack the file. Plans are made anew.
        return _rebuild, (_outline.of_graph(self._graph), self.metadata)

    def __sizeof__(self) -> int:
        # Dask decides by this what to move and what to spill.
        return super().__sizeof__() + _outline.constant_bytes(self._graph)

    def _giving(self, outputs: tuple[int, ...]) -> Runner:
        return self if len(outputs) == len(self.outputs) else self._selection(outputs)

    def _launch(self, inputs: Slots, outputs: Slots) -> tuple[Tensor, ...]:
        return self._graph.run(inputs, outputs)

    def _specs(self, inputs: Mapping[str, Any] | None, stand_in: int) -> tuple[Any, ...]:
        if stand_in < 0:
            raise InvalidArgumentError(f"the size {stand_in} cannot stand in for any")
        if not isinstance(inputs, Mapping | None):
            raise TypeError("'inputs' maps the names of inputs to TensorSpecs or arrays")
        return tuple(map(_spec, self._arrange((), inputs or {}), self.inputs))


def _rebuild(outline: _outline.Outline, metadata: ModelMetadata) -> Model:
    model = Model(_outline.to_graph(outline))
    model.metadata = metadata
    return model


def load_model(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    data_folder: str | os.PathLike[str] | None = None,
    allow_missing_ops: bool = False,
    weights: Mapping[str, Any] | None = None,
    cache_capacity: int = 0,
) -> Model:
    """Loads an ONNX model from a path, or from its bytes.

    External weights are read from `data_folder`, which defaults to the file's own. With
    `allow_missing_ops`, an op need only be there when the model first runs. `weights` maps names of
    initialisers to arrays that serve in their place. Those are shared, and must never change again.
    With `cache_capacity`, a decoder's cache becomes variables, with room for that many tokens.
    """
    folder = None if data_folder is None else os.fsencode(data_folder)
    shared = {to_bytes(name): as_tensor(array) for name, array in (weights or {}).items()}
    options = folder, allow_missing_ops, tuple(sorted(shared.items())), cache_capacity
    if not isinstance(source, str | os.PathLike):
        return Model(*_core.load_graph(None, source, *options))
    with finding_a_file():
        return Model(*_core.load_graph(os.fsencode(source), b"", *options))
