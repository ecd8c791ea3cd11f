"""Pooling, over fixed and adaptive windows."""

import math
from functools import partial
from typing import Any

from .._expression import Expr, Operand, arange, call, calls, full, where
from .._sizes import Size, known
from .._table import Result, rule
from .images import fit, for_each
from .reductions import reduce


def _window(count: int, kernel: list[int], strides: list[int], pads: list[int]) -> dict[str, Any]:
    return {
        "kernel_shape": for_each(kernel, count),
        "strides": for_each(strides or kernel, count),
        "pads": for_each(pads, count) * 2,
    }


def _batch_axes(x: Operand, count: int) -> list[int]:
    """What makes a batch of a single image."""
    return [0] if x.rank == count + 1 else []


def _max_pool(count: int, out: Result, x: Operand, *settings: Any) -> tuple[Expr, Expr]:
    *sizes, dilations, ceil_mode = settings
    window = _window(count, *sizes) | {
        "dilations": for_each(dilations, count),
        "ceil_mode": ceil_mode,
    }
    batch = _batch_axes(x, count)
    images = x.unsqueeze(*batch).to(out.math)
    places = call("Mod", calls("MaxPool", 2, images, **window)[1], math.prod(x.shape[-count:]))
    return call("MaxPool", images, **window).squeeze(*batch), places.squeeze(*batch)


def _window_sums(images: Expr, window: dict[str, Any], shape: tuple[Size, ...]) -> Expr:
    """Extra padding makes whole windows of those that `ceil_mode` adds."""
    kernel, count = window["kernel_shape"], len(window["kernel_shape"])
    padded = call("Pad", images, [0, 0, *window["pads"][:count], 0, 0, *(2 * k for k in kernel)])
    means = call("AveragePool", padded, **{**window, "pads": None})
    return call("Slice", means, [0] * count, shape[-count:], list(range(2, 2 + count))) * math.prod(
        kernel
    )


def _average_pool(count: int, out: Result, x: Operand, *settings: Any) -> Expr:
    *sizes, ceil_mode, counts_pads, divisor = settings
    window, batch = _window(count, *sizes), _batch_axes(x, count)
    images = x.unsqueeze(*batch).to(out.math)
    if divisor is not None:
        return call("Div", _window_sums(images, window, out.shape), divisor).squeeze(*batch)
    means = call(
        "AveragePool", images, ceil_mode=ceil_mode, count_include_pad=counts_pads, **window
    )
    return means.squeeze(*batch)


@rule("avg_pool2d_backward")
def average_pool_backward(out: Result, gradient: Operand, x: Operand, *settings: Any) -> Expr:
    *sizes, ceil_mode, counts_pads, divisor = settings
    window, pooled = _window(2, *sizes), list(gradient.shape[-2:])
    if divisor is None:
        ones = full([1, 1, *x.shape[-2:]], 1, out.math)
        means = call(
            "AveragePool", ones, ceil_mode=ceil_mode, count_include_pad=counts_pads, **window
        )
        divisor = _window_sums(ones, window, gradient.shape) / means
    planes = gradient.reshape([math.prod(x.shape[:-2]), 1, *pooled]).to(out.math) / divisor
    kernel, strides = window["kernel_shape"], window["strides"]
    spread = call("ConvTranspose", planes, full([1, 1, *kernel], 1, out.math), strides=strides)
    present = [(n - 1) * step + taps for n, step, taps in zip(pooled, strides, kernel, strict=True)]
    return fit(spread, present, window["pads"][:2], list(x.shape[-2:])).reshape(out.shape)


def _adaptive_windows(size: Size, count: Size) -> tuple[Expr, Expr]:
    """Where each of `count` windows over an axis starts, and its length."""
    steps = arange(count)
    starts = steps * size / count
    return starts, ((steps + 1) * size + (count - 1)) / count - starts


def _along(x: Expr, axis: int) -> Expr:
    """Lines up a tensor's last axis with one that is counted from the end."""
    return x.unsqueeze(*range(axis + 1, 0))


def _adaptive_sums(x: Expr, axis: int, size: Size, count: Size) -> Expr:
    starts, lengths = _adaptive_windows(size, count)
    taps = arange((size + count - 1) // count + 1)
    windows = call("Gather", x, call("Min", starts.unsqueeze(1) + taps, size - 1), axis=axis)
    return reduce("ReduceSum", where(_along(taps < lengths.unsqueeze(1), axis), windows, 0), [axis])


def _adaptive_average_pool(count: int, out: Result, x: Operand, *_: Any) -> Expr:
    pairs = list(zip(x.shape[-count:], out.shape[-count:], strict=True))
    if all(isinstance(size, int) and known(size % parts == 0) for size, parts in pairs):
        kernel = [size // parts for size, parts in pairs]
        return _average_pool(count, out, x, kernel, kernel, [0], False, True, None)
    result = x.to(out.math)
    for axis, (size, parts) in enumerate(pairs, -count):
        lengths = _along(_adaptive_windows(size, parts)[1], axis).to(out.math)
        result = _adaptive_sums(result, axis, size, parts) / lengths
    return result


@rule("_adaptive_avg_pool2d_backward")
def adaptive_average_pool_backward(out: Result, gradient: Operand, x: Operand) -> Expr:
    """The windows that hold an element are those of pooling in the other direction."""
    result = gradient.to(out.math)
    for axis in -2, -1:
        size, parts = x.shape[axis], gradient.shape[axis]
        lengths = _along(_adaptive_windows(size, parts)[1], axis).to(out.math)
        result = _adaptive_sums(result / lengths, axis, parts, size)
    return result


for _count in 2, 3:
    rule(f"max_pool{_count}d_with_indices")(partial(_max_pool, _count))
    rule(f"avg_pool{_count}d")(partial(_average_pool, _count))
    rule(f"_adaptive_avg_pool{_count}d")(partial(_adaptive_average_pool, _count))
