"""A part of a compiled graph that Tenon runs as one model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from .._model import Model
from .._tensor import Tensor
from .._value import Value
from . import _explanation
from ._emit import Emitter, tensor_of
from ._exchange import adopt, lend
from ._expression import Expr, Numbers, Operand, leaves
from ._lower import has_open_size
from ._sizes import Formula, Symbol, evaluate, fills_storage, formula, memory_order, symbols_of
from ._weights import Freezer

_KEPT_SIZES = 256


class _Layout(NamedTuple):
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    offset: Formula


class _Port:
    """An output. It gets the strides that eager mode gives, since later views rely on them."""

    def __init__(self, node: Node) -> None:
        example = node.meta["val"]
        self.dtype, self.order = example.dtype, memory_order(example)
        self.is_permuted = list(self.order) != sorted(self.order)
        self.layout: _Layout | None = None
        if not has_open_size(node):
            shape, strides = (
                tuple(map(formula, each)) for each in (example.shape, example.stride())
            )
            self.layout = _Layout(shape, strides, formula(example.storage_offset()))
        self.is_dense = self.layout is not None and fills_storage(example)

    def layout_for(self, values: Mapping[Symbol, Any]) -> _Layout | None:
        if self.layout is None:
            return None
        shape, strides, offset = self.layout
        return _Layout(
            tuple(evaluate(size, values) for size in shape),
            tuple(evaluate(stride, values) for stride in strides),
            evaluate(offset, values),
        )

    def allocate(self, layout: _Layout) -> torch.Tensor:
        shape, strides, offset = layout
        if self.is_dense:
            return torch.empty_strided(shape, strides, dtype=self.dtype, device="cpu")
        span = 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
        return torch.empty(offset + span, dtype=self.dtype, device="cpu").as_strided(*layout)

    def slot(self, target: torch.Tensor | None) -> Tensor | None:
        """Where the run writes it, if that can be the target's own memory."""
        if target is None or not self.is_dense:
            return None
        return lend(target.permute(self.order) if self.is_permuted else target)

    def finish(self, target: torch.Tensor | None, result: Tensor) -> torch.Tensor:
        if self.is_dense:
            return target
        values = adopt(result).permute(sorted(range(len(self.order)), key=self.order.__getitem__))
        return values if target is None else target.copy_(values)


class Segment:
    """Takes its input tensors and then its symbols' values. Any number of threads may run it.

    The inputs at `weights` become constants of the model. The formulas of the symbols are worked
    out here and given to the model as inputs, so that one model serves all sizes.
    """

    def __init__(
        self,
        members: dict[Node, Expr],
        inputs: list[Node],
        symbols: list[Symbol],
        outputs: list[Node],
        weights: list[int],
    ) -> None:
        self._members, self._symbols = members, symbols
        self._inputs = [Operand(node) for node in inputs]
        self._ports = {node: _Port(node) for node in outputs}
        ends = (each for each in leaves(list(members.values())) if isinstance(each, Numbers))
        self._numbers = {each.key: each for each in ends if symbols_of(each.formulas)}
        self._sizes = functools.lru_cache(_KEPT_SIZES)(self._evaluate)
        self._freezer = Freezer(len(inputs), weights, self._build)

    def run(self, *arguments: Any) -> list[torch.Tensor]:
        ports = self._ports.values()
        numbers, layouts = self._sizes(*arguments[len(self._inputs) :])
        model, live = self._freezer.model_for(arguments)
        inputs = (*[lend(arguments[index]) for index in live], *numbers)
        targets = [each and port.allocate(each) for port, each in zip(ports, layouts, strict=True)]
        results = model._launch(inputs, tuple(map(_Port.slot, ports, targets)))
        if explanation := _explanation.current.get():
            explanation._add_segment(model, inputs)
        return list(map(_Port.finish, ports, targets, results))

    def _evaluate(self, *given: Any) -> tuple[list[Tensor], Sequence[_Layout | None]]:
        values = dict(zip(self._symbols, given, strict=True))
        numbers = [
            tensor_of(each, tuple(evaluate(part, values) for part in each.formulas))
            for each in self._numbers.values()
        ]
        return numbers, [port.layout_for(values) for port in self._ports.values()]

    def _build(self, constants: Mapping[int, Tensor]) -> Model:
        values: dict[Node, Value] = {}
        numbers: dict[Any, Value] = {}
        emitter = Emitter(lambda operand: values[operand.node], lambda given: numbers[given.key])
        builder = emitter.builder
        for index, operand in enumerate(self._inputs):
            if index in constants:
                values[operand.node] = builder.constant(constants[index], copy=False)
            else:
                values[operand.node] = builder.input(operand.node.name, operand.dtype)
        for index, (key, each) in enumerate(self._numbers.items()):
            numbers[key] = builder.input(f"sizes {index}", each.dtype, holds_sizes=each.holds_sizes)
        for node, expression in self._members.items():
            values[node] = emitter.emit(expression, node.name)
        for node, port in self._ports.items():
            builder.output(node.name, emitter.emit(Operand(node).permute(port.order), node.name))
        return builder.build()
