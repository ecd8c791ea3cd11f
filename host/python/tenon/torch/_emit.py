"""Turns expressions into a Tenon graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._builder import GraphBuilder
from .._tensor import Tensor, tensor
from .._value import Value
from ._expression import Call, Constant, Expr, Numbers, Operand, Output
from ._sizes import symbols_of


def tensor_of(numbers: Numbers, values: tuple[Any, ...]) -> Tensor:
    """Integers wrap, and floats may overflow, as PyTorch's scalars do."""
    array = np.array(values[0] if numbers.is_scalar else values)
    with np.errstate(all="ignore"):
        return tensor(array, numbers.dtype)


class Emitter:
    """Adds what an expression needs, once. The two functions give the values of its open ends."""

    def __init__(
        self, operand: Callable[[Operand], Value], symbolic: Callable[[Numbers], Value]
    ) -> None:
        self.builder = GraphBuilder()
        self._operand, self._symbolic = operand, symbolic
        self._results: dict[Call, tuple[Value, ...]] = {}
        self._numbers: dict[tuple[Any, ...], Value] = {}

    def emit(self, expression: Expr, name: str = "") -> Value:
        """`name` goes to the nodes that are added."""
        match expression:
            case Output():
                return self._call(expression.call, name)[expression.index]
            case Numbers():
                return self._number(expression)
            case Constant():
                return self.builder.constant(expression.values.detach())
        assert isinstance(expression, Operand)
        return self._operand(expression)

    def _call(self, call: Call, name: str) -> tuple[Value, ...]:
        if call not in self._results:
            inputs = [each and self.emit(each, name) for each in call.inputs]
            given = self.builder.node(call.op, *inputs, name=name, **call.keywords)
            self._results[call] = given if isinstance(given, tuple) else (given,)
        return self._results[call]

    def _number(self, numbers: Numbers) -> Value:
        key = numbers.key
        if key not in self._numbers:
            if symbols_of(numbers.formulas):
                self._numbers[key] = self._symbolic(numbers)
            else:
                self._numbers[key] = self.builder.constant(tensor_of(numbers, numbers.formulas))
        return self._numbers[key]
