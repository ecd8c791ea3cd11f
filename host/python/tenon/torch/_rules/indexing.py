"""Reading and writing by indices and masks."""

import math
from typing import Any

import torch

from .._expression import CannotLowerError, Expr, Operand, arange, call, full, is_float, where
from .._sizes import Size, known
from .._table import Result, rule
from .views import diagonal_places, diagonals_last

_REDUCTIONS = {
    "sum": "add",
    "add": "add",
    "prod": "mul",
    "multiply": "mul",
    "amax": "max",
    "amin": "min",
}


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _strict(index: Expr, size: Size) -> Expr:
    """Makes a negative index an error, as PyTorch does here. Tenon would count from the end."""
    index = index.to("int64")
    return where(index < 0, index - size, index)


def _shape(x: Operand) -> tuple[Size, ...]:
    """A scalar passes for a vector."""
    return x.shape or (1,)


@rule("embedding")
def embedding(out: Result, table: Operand, indices: Operand, *_: Any) -> Expr:
    return call("Gather", table, _strict(indices, table.shape[0]))


@rule("index_select")
def index_select(out: Result, x: Operand, dim: int, index: Operand) -> Expr:
    places = _strict(index.reshape(_shape(index)), _shape(x)[dim])
    picked = call("Gather", x.reshape(_shape(x)), places, axis=dim)
    return picked if x.rank else picked.reshape(out.shape)


@rule("gather")
def gather(out: Result, x: Operand, dim: int, index: Operand, *_: Any) -> Expr:
    places = _strict(index.reshape(_shape(index)), _shape(x)[dim])
    picked = call("GatherElements", x.reshape(_shape(x)), places, axis=dim)
    return picked if index.rank else picked.reshape(())


class _Scatter:
    """The places of a scatter, and its source cut to their shape."""

    def __init__(self, x: Operand, dim: int, index: Operand, source: Any, dtype: str) -> None:
        self.dim, self.shape = dim, _shape(index)
        self.places = _strict(index.reshape(self.shape), _shape(x)[dim])
        self.target = x.reshape(_shape(x)).to(dtype)
        if isinstance(source, Operand):
            cut = call("Slice", source.reshape(_shape(source)), [0] * len(self.shape), self.shape)
            self.source = cut.to(dtype)
        else:
            self.source = full(self.shape, source, dtype)

    def into(self, target: Expr, source: Any, reduction: str = "none") -> Expr:
        values = source if isinstance(source, Expr) else full(self.shape, source, target.dtype)
        return call(
            "ScatterElements", target, self.places, values, axis=self.dim, reduction=reduction
        )


def _summing_type(out: Result) -> str:
    return "int32" if out.dtype == "bool" else out.math


@rule("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
def scatter(
    out: Result, x: Operand, dim: int, index: Operand, source: Any, reduction: str | None = None
) -> Expr:
    if known(index.example.numel() == 0):
        return x
    places = _Scatter(x, dim, index, source, _summing_type(out) if reduction else out.dtype)
    result = places.into(
        places.target, places.source, _REDUCTIONS[reduction] if reduction else "none"
    )
    return result if x.rank else result.reshape(())


@rule("scatter_add")
def scatter_add(out: Result, x: Operand, dim: int, index: Operand, source: Operand) -> Expr:
    return scatter(out, x, dim, index, source, "add")


@rule("scatter_reduce.two")
def scatter_reduce(
    out: Result, x: Operand, dim: int, index: Operand, source: Operand, how: str, with_self: bool
) -> Expr:
    if known(index.example.numel() == 0):
        return x
    places = _Scatter(x, dim, index, source, _summing_type(out))
    # Any of the values that reach a place is a neutral start for a minimum or a maximum.
    neutral = {"sum": 0, "mean": 0, "prod": 1}.get(how, places.source)
    start = places.target if with_self else places.into(places.target, neutral)
    result = places.into(start, places.source, _REDUCTIONS.get(how, "add"))
    if how == "mean":
        counts = call("Max", places.into(full(_shape(x), with_self, result.dtype), 1, "add"), 1)
        result = result if is_float(out.dtype) else result - call("Mod", result, counts)
        result = result / counts
    return result.reshape(out.shape)


class _Index:
    """Indexing by tensors. `order` puts the indexed axes first, and `places` addresses those."""

    def __init__(self, x: Operand, indices: list[Operand | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.dtype in ("bool", "uint8") for index in given.values()):
            raise CannotLowerError("the number of elements that a mask picks depends on the data")
        axes = list(given)
        rest = [axis for axis in range(x.rank) if axis not in given]
        shape = list(torch.broadcast_shapes(*(index.shape for index in given.values())))
        columns = [index.expand(shape).to("int64").unsqueeze(-1) for index in given.values()]
        self.order = axes + rest
        self.places = call("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]
        # PyTorch leaves what neighbouring axes pick in their place, and puts it in front otherwise.
        before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        picked = shape + [x.shape[axis] for axis in rest]
        count = len(shape)
        self.result_order = [
            *range(count, count + before),
            *range(count),
            *range(count + before, len(picked)),
        ]
        self.result_shape = [picked[axis] for axis in self.result_order]


@rule("index.Tensor", "_unsafe_index.Tensor")
def index(out: Result, x: Operand, indices: list[Operand | None]) -> Expr:
    plan = _Index(x, indices)
    given = [each for each in indices if each is not None]
    if len(given) == 1:
        return call("Gather", x, given[0], axis=plan.order[0])
    return call("GatherND", x.permute(plan.order), plan.places).permute(plan.result_order)


def _put_by_mask(
    out: Result, x: Operand, axis: int, mask: Operand, value: Operand, adds: bool
) -> Expr:
    after = x.rank - axis - mask.rank
    if value.rank > after and not all(
        known(size == 1) for size in value.shape[: value.rank - after]
    ):
        raise CannotLowerError("the number of elements that a mask picks depends on the data")
    condition = mask.to("bool").unsqueeze(*range(mask.rank, mask.rank + after))
    new = value.squeeze(*range(value.rank - after)).to(out.dtype)
    return where(condition, (x.to(out.math) + new.to(out.math)).to(out.dtype) if adds else new, x)


@rule("index_put", "_unsafe_index_put")
def index_put(
    out: Result, x: Operand, indices: list[Operand | None], values: Operand, adds: bool
) -> Expr:
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if len(given) == 1 and given[0][1].dtype in ("bool", "uint8"):
        return _put_by_mask(out, x, *given[0], values, adds)
    plan = _Index(x, indices)
    dtype = _summing_type(out) if adds else out.dtype
    updates = values.squeeze(*range(values.rank - len(plan.result_shape))).expand(plan.result_shape)
    result = call(
        "ScatterND",
        x.permute(plan.order).to(dtype),
        plan.places,
        updates.permute(_inverse(plan.result_order)).to(dtype),
        reduction="add" if adds else "none",
    )
    return result.permute(_inverse(plan.order))


def _put_along(x: Expr, rank: int, axis: int, places: Expr, source: Expr) -> Expr:
    order = [axis, *(each for each in range(rank) if each != axis)]
    result = call("ScatterND", x.permute(order), places.unsqueeze(1), source.permute(order))
    return result.permute(_inverse(order))


@rule("slice_scatter")
def slice_scatter(
    out: Result, x: Operand, source: Operand, dim: int, start: Size, end: Size, step: Size
) -> Expr:
    new = source.to(out.dtype)
    if known(source.shape[dim] == x.shape[dim]):
        return new
    if not known(step == 1):
        places = arange(x.shape[dim]).slice(0, start, end, step)
        return _put_along(x, x.rank, x.axis(dim), places, new)
    before = x.slice(dim, 0, 0 if start is None else start)
    after = x.slice(dim, start, None).slice(dim, source.shape[dim], None)
    return call("Concat", before, new, after, axis=dim)


@rule("select_scatter")
def select_scatter(out: Result, x: Operand, source: Operand, dim: int, index: Size) -> Expr:
    new = source.to(out.dtype).unsqueeze(x.axis(dim))
    return _put_along(x, x.rank, x.axis(dim), full([1], index, "int64"), new)


@rule("diagonal_scatter")
def diagonal_scatter(
    out: Result, x: Operand, source: Operand, offset: int, first: int, second: int
) -> Expr:
    order = diagonals_last(x, first, second)
    flat = x.permute(order).reshape([*source.shape[:-1], x.shape[first] * x.shape[second]])
    places = diagonal_places(x.shape[second], source.shape[-1], offset)
    result = _put_along(flat, source.rank, source.rank - 1, places, source.to(out.dtype))
    return result.reshape([x.shape[axis] for axis in order]).permute(_inverse(order))


@rule("masked_scatter")
def masked_scatter(out: Result, x: Operand, mask: Operand, source: Operand) -> Expr:
    chosen = mask.expand(out.shape)
    ones = chosen.reshape([math.prod(out.shape)]).to("int64")
    # What is not chosen reads a spare element in front, so that a short source is still an error.
    flat = source.reshape([source.example.numel()])
    values = call("Concat", full([1], 0, out.dtype), flat, axis=0)
    return where(
        chosen, call("Gather", values, call("CumSum", ones, 0) * ones).reshape(out.shape), x
    )


@rule("nonzero")
def nonzero(out: Result, x: Operand) -> Expr:
    places = call("NonZero", x.reshape(_shape(x))).permute([1, 0])
    return places if x.rank else places.slice(1, 0, 0)


@rule("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    out: Result,
    table: Operand,
    indices: Operand,
    offsets: Operand,
    scales_gradient: bool,
    mode: int,
    is_sparse: bool,
    weights: Operand | None,
    has_last_offset: bool,
    padding: int,
) -> list[Expr | None]:
    """Rows that belong to no bag go to a spare one. The other outputs serve the gradient."""
    count, (bags, width) = indices.shape[0], out.shape
    marks = full(offsets.shape, 1, "int64")
    starts = call("ScatterElements", full([count + 1], 0, "int64"), offsets, marks, reduction="add")
    bag = call("CumSum", starts, 0).slice(0, 0, count) - 1
    bag = (where(indices.equals(padding), bags, bag) if padding >= 0 else bag).unsqueeze(1)
    rows = embedding(out, table, indices).to(out.math)
    rows = rows if weights is None else rows * weights.to(out.math).unsqueeze(1)
    result = full([bags + 1, width], 0, out.math)
    if mode == 2:
        result = call("ScatterND", call("ScatterND", result, bag, rows), bag, rows, reduction="max")
    else:
        result = call("ScatterND", result, bag, rows, reduction="add")
    if mode == 1:
        none, ones = full([bags + 1, 1], 0, out.math), full([count, 1], 1, out.math)
        result = result / call("Max", call("ScatterND", none, bag, ones, reduction="add"), 1)
    return [result.slice(0, 0, bags), None, None, None]
