"""Reductions, running sums, sorting and distances."""

import math
from functools import partial
from typing import Any

from .._expression import Expr, Operand, arange, call, calls, full, typed
from .._sizes import Scalar, Size
from .._table import Result, rule

Dims = list[int] | int | None


def _axes(x: Operand, dims: Dims) -> list[int]:
    """No dimensions means all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(x.axis(dim) for dim in listed) if x.rank else []


def reduce(op: str, x: Expr, axes: list[int], *, keep: bool = False) -> Expr:
    return call(op, x, axes, keepdims=keep) if axes else x


def _reduction(
    op: str, out: Result, x: Operand, dims: Dims = None, keep: bool = False, *_: Any
) -> Expr:
    return reduce(op, out.promote(x), _axes(x, dims), keep=keep)


def _whole_reduction(op: str, out: Result, x: Operand, *_: Any) -> Expr:
    return _reduction(op, out, x)


for _name, _op in {
    "amax": "ReduceMax",
    "amin": "ReduceMin",
    "mean.dim": "ReduceMean",
    "prod.dim_int": "ReduceProd",
    "sum.dim_IntList": "ReduceSum",
}.items():
    rule(_name)(partial(_reduction, _op))
for _name, _op in {
    "max": "ReduceMax",
    "mean": "ReduceMean",
    "min": "ReduceMin",
    "prod": "ReduceProd",
}.items():
    rule(_name)(partial(_whole_reduction, _op))


@rule("any", "any.dim", "any.dims")
def any_(out: Result, x: Operand, dims: Dims = None, keep: bool = False) -> Expr:
    return reduce("ReduceMax", x.to("bool"), [] if dims == [] else _axes(x, dims), keep=keep)


def _position(op: str, out: Result, x: Operand, dim: int | None, keep: bool) -> Expr:
    if dim is None or x.rank == 0:
        return call(op, x.reshape([x.example.numel()]), axis=0).reshape(out.shape)
    return call(op, x, axis=dim, keepdims=keep)


def _extreme(kind: str, out: Result, x: Operand, dim: int, keep: bool) -> tuple[Expr, Expr]:
    values = _reduction(f"Reduce{kind}", out, x, dim, keep)
    return values, _position(f"Arg{kind}", out, x, dim, keep)


for _kind in "Max", "Min":
    rule(f"arg{_kind.lower()}")(partial(_position, f"Arg{_kind}"))
    rule(f"{_kind.lower()}.dim")(partial(_extreme, _kind))


def moments(x: Expr, axes: list[int]) -> tuple[Expr, Expr]:
    """The mean and the biased variance, with the axes kept."""
    mean = reduce("ReduceMean", x, axes, keep=True)
    deviation = x - mean
    return mean, reduce("ReduceMean", deviation * deviation, axes, keep=True)


@rule("var_mean.correction")
def variance_and_mean(
    out: Result, x: Operand, dims: Dims, correction: Scalar, keep: bool
) -> tuple[Expr, Expr]:
    axes = _axes(x, dims)
    mean, biased = moments(out.promote(x), axes)
    count = typed(math.prod(x.shape[axis] for axis in axes), out.math)
    freedom = call("Max", count - (1 if correction is None else correction), 0)
    return (biased * (count / freedom)).reshape(out.shape), mean.reshape(out.shape)


@rule("var.correction")
def variance(*arguments: Any) -> Expr:
    return variance_and_mean(*arguments)[0]


@rule("cumsum")
def running_sum(out: Result, x: Operand, dim: int, *_: Any) -> Expr:
    return call("CumSum", out.promote(x), dim) if x.rank else x


@rule("cumprod")
def running_product(out: Result, x: Operand, dim: int, *_: Any) -> Expr:
    return call("CumProd", out.promote(x), dim) if x.rank else x


@rule("logcumsumexp")
def running_log_sum(out: Result, x: Operand, dim: int) -> Expr:
    return call("LogCumSumExp", out.promote(x), axis=dim) if x.rank else x


@rule("topk")
def top(out: Result, x: Operand, count: Size, dim: int, largest: bool, *_: Any) -> list[Expr]:
    if x.rank == 0:
        return [x, typed(0, "int64")]
    return calls("TopK", 2, x, [count], axis=dim, largest=largest)


@rule("sort")
def sort(out: Result, x: Operand, dim: int, descending: bool) -> list[Expr]:
    return top(out, x, x.shape[dim] if x.rank else 1, dim, descending)


@rule("sort.stable")
def stable_sort(out: Result, x: Operand, stable: bool, dim: int, descending: bool) -> list[Expr]:
    return sort(out, x, dim, descending)


def _length(x: Expr, p: float) -> Expr:
    """The p-norm along the last axis."""
    size = call("Abs", x)
    if p == 0:
        return reduce("ReduceSum", call("Min", call("Ceil", size), 1), [-1])
    named = {1: "ReduceSum", 2: "ReduceL2", math.inf: "ReduceMax"}
    if p in named:
        return reduce(named[p], size, [-1])
    return call(
        "Pow",
        reduce("ReduceSum", call("Pow", size, typed(p, x.dtype)), [-1]),
        typed(1 / p, x.dtype),
    )


@rule("_cdist_forward")
def distances(out: Result, x: Operand, y: Operand, p: float, *_: Any) -> Expr:
    if x.shape[-1] == 0:
        return full(out.shape, 0, out.dtype)
    return _length(out.promote(x).unsqueeze(-2) - out.promote(y).unsqueeze(-3), p)


@rule("_pdist_forward")
def pairwise_distances(out: Result, x: Operand, p: float) -> Expr:
    """Pairs are numbered along the rows of an upper triangle."""
    count, pairs = x.shape[0], out.shape[0]
    rows = arange(count - 1)
    starts = rows * (2 * count - 1 - rows) / 2
    marks = call(
        "ScatterElements", full([pairs], 0, "int64"), starts, full([count - 1], 1, "int64")
    )
    first = call("CumSum", marks, 0) - 1
    second = arange(pairs) - call("Gather", starts, first) + first + 1
    return _length(
        call("Gather", out.promote(x), first) - call("Gather", out.promote(x), second), p
    )
