"""New tensors: constants, copies, conversions and joins."""

from typing import Any

from ..._dtypes import NARROW, ONNX_NUMBERS
from .._expression import (
    CannotLowerError,
    Constant,
    Expr,
    Operand,
    arange,
    call,
    full,
    is_float,
    typed,
)
from .._sizes import Scalar, Size, known
from .._table import Result, rule


@rule("empty.memory_format", "empty_permuted")
def empty(out: Result, *_: Any) -> Expr:
    return full(out.shape, 0, out.dtype)


@rule("empty_strided")
def empty_strided(out: Result, shape: list[Size], strides: list[Size], *_: Any) -> Expr:
    if any(known(step == 0) and not known(n == 1) for n, step in zip(shape, strides, strict=True)):
        raise CannotLowerError("its elements share memory")
    return empty(out)


@rule("full", "full_like", "fill.Scalar", "fill.Tensor")
def fill(out: Result, like: Any, value: Scalar, *_: Any) -> Expr:
    return full(out.shape, value, out.dtype)


@rule("scalar_tensor")
def scalar_tensor(out: Result, value: Scalar, *_: Any) -> Expr:
    return typed(value, out.dtype)


@rule("arange.start_step")
def steps(out: Result, start: Scalar, end: Scalar, step: Scalar, *_: Any) -> Expr:
    counts = arange(out.shape[0]).to("float64" if is_float(out.dtype) else "int64")
    return counts if known(start == 0) and known(step == 1) else counts * step + start


@rule("lift_fresh_copy")
def literal(out: Result, x: Operand) -> Expr:
    if x.node.op != "get_attr":
        return x
    return Constant(getattr(x.node.graph.owning_module, x.node.target), x.dtype)


@rule("clone")
def clone(out: Result, x: Operand, *_: Any) -> Expr:
    return x


@rule("convert_element_type", space="prims")  # from a Python float that has become an input
@rule("_to_copy")
def convert(out: Result, x: Operand, *_: Any) -> Expr:
    if out.dtype in NARROW and out.dtype != x.dtype:
        saturates = out.dtype == "float8_e4m3fn"  # as PyTorch's conversions do
        to = ONNX_NUMBERS[out.dtype]
        return call("Cast", x.to("float32"), to=to, saturate=saturates, round_mode="nearest")
    # A float beyond a short integer's range wraps around, as an integer would.
    return x.to("int64") if is_float(x.dtype) and out.dtype in ("uint8", "int8", "int16") else x


@rule("copy")
def copy(out: Result, target: Operand, source: Operand | Scalar, *_: Any) -> Expr:
    if not isinstance(source, Operand):
        return full(out.shape, source, out.dtype)
    return convert(out, source).expand(out.shape)


@rule("native_dropout")
def dropout(out: Result, x: Operand, p: float, train: bool | None) -> tuple[Expr, Expr]:
    if train is not False and p != 0:
        raise CannotLowerError("it draws from PyTorch's random generator")
    return x, full(out.shape, True, "bool")


@rule("cat")
def concatenate(out: Result, parts: list[Operand], dim: int) -> Expr:
    # An empty vector may be joined to a tensor of any shape.
    filled = [each.to(out.dtype) for each in parts if not known(each.example.numel() == 0)]
    return filled[0] if len(filled) == 1 else call("Concat", *filled, axis=dim)


@rule("repeat")
def repeat(out: Result, x: Operand, repeats: list[Size]) -> Expr:
    return call("Tile", x.unsqueeze(*range(len(repeats) - x.rank)), repeats) if repeats else x


@rule("flip")
def flip(out: Result, x: Operand, dims: list[int]) -> Expr:
    count = len(dims) if x.rank else 0
    return call("Slice", x, [-1] * count, [-(2**63)] * count, dims, [-1] * count) if count else x


@rule("tril")
def lower_triangle(out: Result, x: Operand, diagonal: Size) -> Expr:
    return call("Trilu", x, diagonal, upper=0)


@rule("triu")
def upper_triangle(out: Result, x: Operand, diagonal: Size) -> Expr:
    return call("Trilu", x, diagonal, upper=1)
