"""PyTorch's symbolic numbers: what is known of them at compile time, and their values in a run."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import torch
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, statically_known_true
from torch.utils._sympy.printers import PythonPrinter

Size: TypeAlias = Any  # an int or a SymInt
Scalar: TypeAlias = Any  # a bool, an int or a float, which may be symbolic
Formula: TypeAlias = Any  # a Python number or a SymPy expression; unlike a SymInt, it can be kept
Symbol: TypeAlias = Any

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def known(condition: Any) -> bool:
    """Whether it holds for all sizes. Testing it directly would tie the graph to the answer."""
    return bool(statically_known_true(condition))


def same_shape(first: Iterable[Size], second: Iterable[Size]) -> bool:
    first, second = tuple(first), tuple(second)
    return len(first) == len(second) and all(
        known(a == b) for a, b in zip(first, second, strict=True)
    )


def hint(number: Scalar) -> Any:
    """Its value for the inputs that are being traced, or None if the data decide it."""
    return number.node.hint if isinstance(number, SYMBOLIC) else number


def formula(number: Scalar) -> Formula:
    if not isinstance(number, SYMBOLIC):
        return number
    expression = number.node.expr
    return expression if expression.free_symbols else number.node.pytype(expression)


def symbols_of(formulas: Iterable[Formula]) -> set[Symbol]:
    return {symbol for each in formulas for symbol in getattr(each, "free_symbols", ())}


@functools.lru_cache(4096)
def _compiled(what: Formula) -> Any:
    """As PyTorch compiles its guards."""
    return compile(PythonPrinter().doprint(what), "<size>", "eval")


def evaluate(what: Formula, values: Mapping[Symbol, Any]) -> Any:
    if isinstance(what, int | float):
        return what
    if what.is_Symbol:
        return values[what]
    return eval(_compiled(what), SYMPY_INTERP, {str(s): values[s] for s in what.free_symbols})


def memory_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """Its axes from the outermost in memory to the innermost. Those of size 1 keep their places."""
    strides = [hint(stride) for stride in tensor.stride()]
    long = [axis for axis, size in enumerate(tensor.shape) if not known(size == 1)]
    # A stride that the data decide is a multiple of such a size, and so counts as the largest.
    by_stride = iter(sorted(long, key=lambda axis: -(strides[axis] or float("inf"))))
    return tuple(next(by_stride) if axis in long else axis for axis in range(tensor.ndim))


def fills_storage(tensor: torch.Tensor) -> bool:
    """Whether it has each element of its storage exactly once."""
    span: Size = 1
    for axis in reversed(memory_order(tensor)):
        size = tensor.shape[axis]
        if not known(size == 1) and not known(tensor.stride(axis) == span):
            return False
        span = span * size
    return known(tensor.untyped_storage().nbytes() == span * tensor.element_size())
