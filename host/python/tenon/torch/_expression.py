"""What a rule returns: an expression of Tenon's ops over the operands of one ATen node.

Expressions only record. So a rule runs once, while PyTorch's symbolic sizes are at hand, and any
number of graphs can be emitted from it later, each with only the results that are used.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .. import _registry
from .._dtypes import ONNX_NUMBERS, dtype_name
from .._likely import likely_dtype
from .._schema import Port, Schema, find_schema, port_at
from ._sizes import SYMBOLIC, Formula, Scalar, Size, formula, hint, same_shape

HALVES = ("float16", "bfloat16")

schema_of = functools.cache(find_schema)
_registry.caches.append(schema_of.cache_clear)


class CannotLowerError(Exception):
    """Says why a node stays in PyTorch."""


def is_float(dtype: str) -> bool:
    return "float" in dtype


def math_type(dtype: str) -> str:
    """The type that PyTorch computes results of this type in."""
    return "float32" if dtype in HALVES else dtype


def _operator(name: str, *, reflected: bool = False) -> Callable[["Expr", Any], "Expr"]:
    def apply(self: "Expr", other: Any) -> "Expr":
        return call(name, other, self) if reflected else call(name, self, other)

    return apply


class Expr:
    """A tensor that a graph will compute. Its operators are Tenon's: `/` truncates integers."""

    dtype: str

    __add__, __radd__ = _operator("Add"), _operator("Add")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")
    equals = _operator("Equal")

    def __neg__(self) -> "Expr":
        return call("Neg", self)

    def __invert__(self) -> "Expr":
        return call("Not", self)

    def to(self, dtype: str) -> "Expr":
        return self if dtype == self.dtype else call("Cast", self, to=ONNX_NUMBERS[dtype])

    def reshape(self, shape: Sequence[Size]) -> "Expr":
        return call("Reshape", self, list(shape), allowzero=1)

    def expand(self, shape: Sequence[Size]) -> "Expr":
        return call("Expand", self, list(shape))

    def permute(self, order: Sequence[int]) -> "Expr":
        is_identity = list(order) == sorted(order)
        return self if is_identity else call("Transpose", self, perm=list(order))

    def unsqueeze(self, *axes: int) -> "Expr":
        return call("Unsqueeze", self, list(axes)) if axes else self

    def squeeze(self, *axes: int) -> "Expr":
        return call("Squeeze", self, list(axes)) if axes else self

    def slice(self, axis: int, start: Size | None, end: Size | None, step: Size = 1) -> "Expr":
        """As Python's, for a step above 0."""
        start, end = 0 if start is None else start, 2**63 - 1 if end is None else end
        return call("Slice", self, [start], [end], [axis], [step])


class Operand(Expr):
    """The tensor that a node of PyTorch's graph gives. Only these know their shapes."""

    def __init__(self, node: torch.fx.Node) -> None:
        self.node, self.dtype = node, dtype_name(node.meta["val"].dtype)

    @property
    def example(self) -> torch.Tensor:
        return self.node.meta["val"]

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(self.example.shape)

    @property
    def rank(self) -> int:
        return int(self.example.ndim)

    def axis(self, dim: int) -> int:
        """Counts from the front. PyTorch lets a scalar pass for a tensor of one axis."""
        return dim % max(self.rank, 1)

    def reshape(self, shape: Sequence[Size]) -> Expr:
        return self if same_shape(self.shape, shape) else super().reshape(shape)

    def expand(self, shape: Sequence[Size]) -> Expr:
        return self if same_shape(self.shape, shape) else super().expand(shape)


@dataclass(eq=False)
class Constant(Expr):
    """Values that are known at compile time."""

    values: torch.Tensor
    dtype: str


@dataclass(eq=False)
class Numbers(Expr):
    """A scalar or a list. If one of the formulas has a symbol, it is an input of the graph."""

    formulas: tuple[Formula, ...]
    hints: tuple[Any, ...]
    dtype: str
    is_scalar: bool
    holds_sizes: bool  # shapes follow from it

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for those that can be one value. It has text, since 0 == -0.0 and NaN != NaN."""
        return str(self.formulas), self.dtype, self.is_scalar, self.holds_sizes


@dataclass(eq=False)
class Call:
    op: str
    inputs: tuple[Expr | None, ...]
    keywords: dict[str, Any]  # as the op takes them: its attributes, and the number of outputs


@dataclass(eq=False)
class Output(Expr):
    call: Call
    index: int
    dtype: str


def _numbers(given: Any, dtype: str, *, holds_sizes: bool = False) -> Numbers:
    is_scalar = not isinstance(given, list | tuple)
    items = [given] if is_scalar else given
    return Numbers(
        tuple(map(formula, items)), tuple(map(hint, items)), dtype, is_scalar, holds_sizes
    )


def typed(value: Expr | Scalar, dtype: str) -> Expr:
    """A tensor or a number, in that type."""
    if isinstance(value, complex):
        raise CannotLowerError("Tenon has no complex numbers")
    return value.to(dtype) if isinstance(value, Expr) else _numbers(value, dtype)


def full(shape: Sequence[Size], value: Scalar, dtype: str) -> Expr:
    return typed(value, dtype).expand(shape)


def arange(count: Size) -> Expr:
    return call("Range", *(_numbers(each, "int64", holds_sizes=True) for each in (0, count, 1)))


def _as_input(given: Any, port: Port, groups: dict[int, str]) -> Expr | None:
    if given is None or isinstance(given, Expr):
        return given
    if isinstance(given, list | tuple) or port.group not in groups:
        return _numbers(given, "int64", holds_sizes=port.read_by_infer)
    return typed(given, groups[port.group])


def _widened(given: Expr | None, port: Port) -> Expr | None:
    """Truth values and short integers go as int32 to an op that does not take them."""
    is_short = given is not None and given.dtype in ("bool", "int8", "uint8", "int16", "uint16")
    if given is None or not is_short or port.dtypes is None or given.dtype in port.dtypes:
        return given
    return given.to("int32")


def fixed(attribute: Any) -> Any:
    """An attribute cannot follow the sizes, so the graph is tied to the present ones."""
    if isinstance(attribute, list | tuple):
        return [fixed(each) for each in attribute]
    return attribute.node.pytype(attribute) if isinstance(attribute, SYMBOLIC) else attribute


def calls(op: str, count: int, /, *inputs: Any, **attributes: Any) -> list[Expr]:
    """An op's first outputs. Numbers take the type of the tensors beside them, and lists int64."""
    schema: Schema = schema_of(op)
    ports = [port_at(schema.inputs, index) for index in range(len(inputs))]
    pairs = list(zip(inputs, ports, strict=True))
    groups = {port.group: x.dtype for x, port in pairs if port.group and isinstance(x, Expr)}
    given = [_as_input(each, port, groups) for each, port in pairs]
    taken = [_widened(each, port) for each, port in zip(given, ports, strict=True)]
    keywords = {name: fixed(each) for name, each in attributes.items()}
    made = Call(op, tuple(taken), {**keywords, "outputs": count})
    named = {name.encode(): each for name, each in attributes.items()}

    def dtype(index: int, operands: list[Expr | None]) -> str:
        return str(likely_dtype(schema, index, [x.dtype if x else None for x in operands], named))

    return [Output(made, i, dtype(i, taken)).to(dtype(i, given)) for i in range(count)]


def call(op: str, /, *inputs: Any, **attributes: Any) -> Expr:
    return calls(op, 1, *inputs, **attributes)[0]


def where(condition: Expr, yes: Expr | Scalar, no: Expr | Scalar) -> Expr:
    return call("Where", condition, yes, no)


def leaves(roots: Sequence[Expr]) -> Iterator[Expr]:
    """The operands, constants and numbers that these are made of, each once."""
    seen: set[Expr] = set()
    pending = list(reversed(roots))
    while pending:
        expression = pending.pop()
        if expression in seen:
            continue
        seen.add(expression)
        if isinstance(expression, Output):
            pending += [each for each in reversed(expression.call.inputs) if each is not None]
        else:
            yield expression
