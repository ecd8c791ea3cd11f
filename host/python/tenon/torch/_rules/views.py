"""Views. These rules serve the ops that read one; a view that leaves Tenon is made by PyTorch."""

import itertools
from typing import Any

from .._expression import CannotLowerError, Expr, Operand, arange, call, typed
from .._sizes import Size, fills_storage, known, memory_order
from .._table import Result, rule


@rule("alias", "detach")
def alias(out: Result, x: Operand) -> Expr:
    return x


@rule("view", "_unsafe_view", "squeeze", "squeeze.dim", "squeeze.dims")
def reshape(out: Result, x: Operand, *_: Any) -> Expr:
    return x.reshape(out.shape)


@rule("unsqueeze")
def unsqueeze(out: Result, x: Operand, dim: int) -> Expr:
    return x.unsqueeze(dim)


@rule("expand")
def expand(out: Result, x: Operand, *_: Any) -> Expr:
    return x.expand(out.shape)


@rule("permute")
def permute(out: Result, x: Operand, dims: list[int]) -> Expr:
    return x.permute([x.axis(dim) for dim in dims])


@rule("transpose.int", "t")
def transpose(out: Result, x: Operand, first: int = 0, second: int = -1) -> Expr:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.permute([swapped.get(axis, axis) for axis in range(x.rank)])


@rule("slice.Tensor")
def slice_(out: Result, x: Operand, dim: int, start: Size, end: Size, step: Size) -> Expr:
    return x if known(out.shape[dim] == x.shape[dim]) else x.slice(dim, start, end, step)


@rule("select.int")
def select(out: Result, x: Operand, dim: int, index: Size) -> Expr:
    if isinstance(index, int):
        return x.slice(dim, index, index + 1 or None).squeeze(dim)
    return call("Gather", x, typed(index, "int64"), axis=dim)  # one plan then serves all indices


@rule("split_with_sizes")
def split(out: Result, x: Operand, sizes: list[Size], dim: int) -> list[Expr]:
    edges = itertools.accumulate(sizes, initial=0)
    return [x.slice(dim, start, end) for start, end in itertools.pairwise(edges)]


def diagonals_last(x: Operand, first: int, second: int) -> list[int]:
    pair = [x.axis(first), x.axis(second)]
    return [axis for axis in range(x.rank) if axis not in pair] + pair


def diagonal_places(width: int, count: Size, offset: int) -> Expr:
    """Where a diagonal lies in a flattened matrix."""
    return arange(count) * (width + 1) + (offset if offset >= 0 else -offset * width)


@rule("diagonal")
def diagonal(out: Result, x: Operand, offset: int, first: int, second: int) -> Expr:
    flat = x.permute(diagonals_last(x, first, second))
    flat = flat.reshape([*out.shape[:-1], x.shape[first] * x.shape[second]])
    return call("Gather", flat, diagonal_places(x.shape[second], out.shape[-1], offset), axis=-1)


@rule("unfold")
def unfold(out: Result, x: Operand, dim: int, size: int, step: int) -> Expr:
    if x.rank == 0:
        return x.reshape(out.shape)
    axis = x.axis(dim)
    places = (arange(out.shape[axis]) * step).unsqueeze(1) + arange(size)
    order = [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1]
    return call("Gather", x, places, axis=axis).permute(order)


def flat_storage(x: Operand) -> Expr:
    """The elements in the order of their addresses."""
    if not fills_storage(x.example):
        raise CannotLowerError("it may reach memory beyond its operand")
    return x.permute(memory_order(x.example)).reshape([x.example.numel()])


def strided_places(shape: list[Size], strides: list[Size], offset: Size | None) -> Expr:
    places = typed(0 if offset is None else offset, "int64")
    for size, stride in zip(shape, strides, strict=True):
        places = places.unsqueeze(-1) + arange(size) * stride
    return places


@rule("as_strided")
def as_strided(out: Result, x: Operand, *layout: Any) -> Expr:
    # PyTorch reuses a graph for inputs that lie anywhere in a storage of any size.
    source = x.node
    while getattr(source.target, "is_view", False):
        source = source.args[0]
    if source.op != "call_function":
        raise CannotLowerError("it may reach memory beyond its operand")
    return call("Gather", flat_storage(x), strided_places(*layout))
