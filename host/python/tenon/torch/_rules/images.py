"""Convolutions, padding and resampling."""

from functools import partial
from typing import Any

from .._expression import CannotLowerError, Expr, Operand, arange, call, is_float, typed
from .._sizes import Scalar, Size, known
from .._table import Result, rule
from .layers import optional
from .reductions import reduce


def for_each(values: list[int], count: int) -> list[int]:
    """One number may stand for all axes."""
    return list(values) * count if len(values) == 1 else list(values)


def fit(x: Expr, present: list[Size], start: list[Size], wanted: list[Size]) -> Expr:
    """The part of an image that starts there and has the wanted size, with zeros beyond its end."""
    ends = [w + s - p for p, s, w in zip(present, start, wanted, strict=True)]
    padded = call("Pad", x, [0, 0, *([0] * len(start)), 0, 0, *ends])
    return call("Slice", padded, start, [2**63 - 1] * len(start), list(range(2, 2 + len(start))))


def _window(
    count: int, strides: list[int], pads: list[int], dilations: list[int]
) -> dict[str, Any]:
    return {
        "strides": for_each(strides, count),
        "pads": for_each(pads, count) * 2,
        "dilations": for_each(dilations, count),
    }


@rule("convolution")
def convolution(
    out: Result,
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    is_transposed: bool,
    output_pads: list[int],
    groups: int,
) -> Expr:
    op, count = "ConvTranspose" if is_transposed else "Conv", x.rank - 2
    window = _window(count, strides, pads, dilations)
    if is_transposed:
        window["output_padding"] = for_each(output_pads, count)
    dtype = out.layer_type(op)
    return call(op, x.to(dtype), weight.to(dtype), optional(bias, dtype), group=groups, **window)


def _filter_gradient(
    image: Operand,
    result: Operand,
    weight: Operand,
    window: dict[str, Any],
    groups: int,
    dtype: str,
) -> Expr:
    """A convolution of the image with the result's gradient, which sums over the batch."""
    items, channels, *sizes = image.shape
    spatial = list(range(2, image.rank))
    grouped = image.reshape([items, groups, channels // groups, *sizes])
    swapped = grouped.permute([2, 1, 0, *(axis + 1 for axis in spatial)])
    sums = call(
        "Conv",
        swapped.reshape([channels // groups, groups * items, *sizes]).to(dtype),
        result.permute([1, 0, *spatial]).to(dtype),
        group=groups,
        pads=window["pads"],
        strides=window["dilations"],
        dilations=window["strides"],
    )
    return call("Slice", sums.permute([1, 0, *spatial]), [0] * weight.rank, weight.shape)


@rule("convolution_backward")
def convolution_backward(
    out: Result,
    gradient: Operand,
    x: Operand,
    weight: Operand,
    bias_shape: Any,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    is_transposed: bool,
    output_pads: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Expr, ...]:
    count = x.rank - 2
    window = _window(count, strides, pads, dilations)
    given, filters = gradient.to(out.math), weight.to(out.math)
    if is_transposed:
        spread = call("Conv", given, filters, group=groups, **window)
        of_input = call("Slice", spread, [0] * x.rank, x.shape)
    else:
        spread = call("ConvTranspose", given, filters, group=groups, **{**window, "pads": None})
        steps = zip(
            gradient.shape[2:],
            window["strides"],
            weight.shape[2:],
            window["dilations"],
            strict=True,
        )
        present = [(size - 1) * stride + (taps - 1) * gap + 1 for size, stride, taps, gap in steps]
        of_input = fit(spread, present, window["pads"][:count], list(x.shape[2:]))
    image, result = (gradient, x) if is_transposed else (x, gradient)
    of_filters = _filter_gradient(image, result, weight, window, groups, out.math)
    return of_input, of_filters, reduce("ReduceSum", given, [0, *range(2, x.rank)])


def _pad(mode: str, out: Result, x: Operand, amounts: list[Size], value: Scalar = None) -> Expr:
    """PyTorch lists pairs, from the last axis on."""
    rest = [0] * (x.rank - len(amounts) // 2)
    before, after = rest + amounts[-2::-2], rest + amounts[::-2]
    if all(isinstance(each, int) and each >= 0 for each in amounts):
        return call("Pad", x, before + after, value, mode=mode) if amounts else x
    # PyTorch removes elements after it has added others, and Pad before.
    added = [(each + abs(each)) // 2 for each in before + after]
    starts = [(abs(each) - each) // 2 for each in before]
    ends = [start + size for start, size in zip(starts, out.shape, strict=True)]
    return call("Slice", call("Pad", x, added, value, mode=mode), starts, ends)


rule("constant_pad_nd")(partial(_pad, "constant"))
rule(*(f"reflection_pad{count}d" for count in (1, 2, 3)))(partial(_pad, "reflect"))
rule(*(f"replication_pad{count}d" for count in (1, 2, 3)))(partial(_pad, "edge"))


def _resize(mode: str, out: Result, x: Operand, coordinates: str) -> Expr:
    if mode != "nearest" and not is_float(x.dtype):
        raise CannotLowerError("PyTorch interpolates bytes with a rounding of its own")
    given = x if mode == "nearest" and not is_float(x.dtype) else x.to(out.math)
    settings = {"coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    return call("Resize", given, None, None, out.shape, mode=mode, **settings)


def _nearest(out: Result, x: Operand, *_: Any) -> Expr:
    """PyTorch finds a pixel in float32, which only for a power of two is Resize's exact floor."""
    sizes = list(zip(x.shape, out.shape, strict=True))
    if all(any(known(new == old * 2**power) for power in range(6)) for old, new in sizes):
        return _resize("nearest", out, x, "asymmetric")
    result: Expr = x
    dtype = "float64" if x.dtype == "float64" else "float32"
    for axis, (old, new) in enumerate(sizes[2:], 2):
        places = arange(new).to(dtype) * (typed(old, dtype) / typed(new, dtype))
        places = places.to("float32").to("int64")
        result = call("Gather", result, call("Min", places, old - 1), axis=axis)
    return result


def _interpolate(mode: str, out: Result, x: Operand, size: Any, aligns: bool, *_: Any) -> Expr:
    return _resize(mode, out, x, "align_corners" if aligns else "half_pixel")


def _follows_sizes(x: Any, sizes: Any, *settings: Any) -> bool:
    """Resize takes its steps from the two sizes. PyTorch takes them from the factors, if given."""
    return all(isinstance(each, float) and each.is_integer() for each in settings[-1] or ())


def _is_interpolated_whole(x: Any, *settings: Any) -> bool:
    """Bytes stay with PyTorch's kernel, since its decomposition rounds them otherwise."""
    return not x.is_floating_point() or _follows_sizes(x, *settings)


rule(*(f"upsample_nearest{count}d.vec" for count in (1, 2, 3)), whole=_follows_sizes)(_nearest)
for _name in "linear1d", "bilinear2d", "trilinear3d", "bicubic2d":
    _mode = "cubic" if "cubic" in _name else "linear"
    rule(f"upsample_{_name}.vec", whole=_is_interpolated_whole)(partial(_interpolate, _mode))


@rule("grid_sampler_2d", "grid_sampler_3d")
def sample_grid(
    out: Result, x: Operand, grid: Operand, mode: int, padding: int, align_corners: bool
) -> Expr:
    places = grid.to(out.math)
    if (mode, padding) == (1, 2):
        # PyTorch reflects before it rounds, and GridSample after, which matters between two pixels.
        places, padding = 1 - call("Abs", call("Mod", places + 1, 4) - 2), 1
    return call(
        "GridSample",
        x.to(out.math),
        places,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=align_corners,
    )
