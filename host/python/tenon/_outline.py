"""A graph as plain data and tensors, which pickle, and the same graph again from those.

Unlike an ONNX file, an outline keeps the order and the names of the ports, ties, and padding.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from . import _core
from ._schema import Attribute
from ._tensor import Tensor

_CONTROL_KINDS = {"If": 1, "Loop": 2, "Scan": 3}  # as in tenon/graph.h
_ABSENT = -1


class _Description(NamedTuple):
    """A graph or a body, as the extension's `describe` gives it."""

    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    constants: dict[int, Tensor]
    nodes: tuple[Any, ...]

    @classmethod
    def of(cls, graph: _core.Graph) -> Self:
        return cls._make(_core.describe(graph))

    def with_bodies(self) -> Iterator["_Description"]:
        yield self
        for *_, control in self.nodes:
            for body in control[0] if control else ():
                yield from _Description._make(body).with_bodies()


class Outline(NamedTuple):
    description: _Description
    input_details: tuple[tuple[int, Tensor | None], ...]  # each input's flags and preset


def of_graph(graph: _core.Graph) -> Outline:
    """It shares the graph's constants. One that is used in several places is one object."""
    description = _Description.of(graph)
    seen: dict[Any, list[Tensor]] = defaultdict(list)
    for each in description.with_bodies():
        for number, constant in each.constants.items():
            alike = seen[constant.storage, constant.dtype, constant.shape]
            same = next((other for other in alike if other.tobytes() == constant.tobytes()), None)
            if same is None:
                alike.append(constant)
            else:
                each.constants[number] = same
    return Outline(description, _core.input_details(graph))


def constant_bytes(graph: _core.Graph) -> int:
    """About how much memory its constants and presets take."""
    tensors = [preset for _, preset in _core.input_details(graph) if preset is not None]
    for each in _Description.of(graph).with_bodies():
        tensors += each.constants.values()
    return sum({(each.storage, each.shape): each.nbytes for each in tensors}.values())


def to_graph(outline: Outline) -> _core.Graph:
    """Its ops need not be defined until it runs."""
    description, details = outline
    graph = _core.create_graph()
    values = {_ABSENT: _ABSENT}
    for index, (port, number, _) in enumerate(description.inputs):
        flags, preset = details[index] if details else (0, None)
        values[number] = _add_input(graph, port, flags, preset)
    for number, constant in description.constants.items():
        values[number] = _core.add_constant(graph, constant)
    for op, name, inputs, first, count, attrs, control in description.nodes:
        given = tuple(values[number] for number in inputs)
        if control:
            bodies = tuple(to_graph(Outline(_Description._make(body), ())) for body in control[0])
            rest = _CONTROL_KINDS[op], bodies, *control[1:]
            made = _core.add_control(graph, name or "", given, count, rest)
        else:
            encoded = tuple(Attribute._decode(attr, 0, None)._value(attr[2]) for attr in attrs)
            made = _core.add_node(graph, name or "", given, count, (op, encoded))
        values.update(enumerate(made, first))
    for (name, dtype, shape, _), number, _ in description.outputs:
        _core.add_output(graph, name, dtype, _port_shape(shape), values[number])
    for index, (_, _, output) in enumerate(description.inputs):
        if output != _ABSENT:
            _core.tie(graph, index, output)
    return graph


def _add_input(graph: _core.Graph, port: Any, flags: int, preset: Tensor | None) -> int:
    name, dtype, shape, _ = port
    return _core.add_input(graph, name, dtype, _port_shape(shape), preset, flags)


def _port_shape(shape: Any) -> tuple[tuple[int, str | None], ...] | None:
    if shape is None:
        return None
    return tuple((size, None) if isinstance(size, int) else (-1, size) for size in shape)
