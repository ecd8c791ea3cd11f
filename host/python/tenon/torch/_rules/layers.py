"""Products, attention and normalisations. Each stays one op, so that a backend can fuse it."""

import math
from typing import Any

import torch

from .._expression import CannotLowerError, Expr, Operand, call, full, math_type
from .._sizes import Scalar, Size, known
from .._table import Result, always, rule
from .elementwise import scaled
from .reductions import moments


def optional(x: Expr | None, dtype: str) -> Expr | None:
    return None if x is None else x.to(dtype)


@rule("matmul", whole=always)
@rule("mm", "bmm", "mv", "dot")
def product(out: Result, a: Operand, b: Operand) -> Expr:
    dtype = out.layer_type("MatMul")
    return call("MatMul", a.to(dtype), b.to(dtype))


@rule("linear", whole=always)
def linear(out: Result, x: Operand, weight: Operand, bias: Operand | None) -> Expr:
    dtype = out.layer_type("Gemm")
    rows = x.unsqueeze(0) if x.rank == 1 else x
    matrix = weight.unsqueeze(0) if weight.rank == 1 else weight
    if weight.rank == 1 and bias is not None:
        return linear(out, x, weight, None) + bias.to(dtype)
    result = call("Gemm", rows.to(dtype), matrix.to(dtype), optional(bias, dtype), transB=1)
    return result.reshape(out.shape) if 1 in (x.rank, weight.rank) else result


@rule("addmm")
def add_product(
    out: Result, c: Operand, a: Operand, b: Operand, beta: Scalar, alpha: Scalar
) -> Expr:
    if known(alpha == 1) and known(beta == 1):
        dtype = out.layer_type("Gemm")
        return call("Gemm", a.to(dtype), b.to(dtype), c.to(dtype))
    result = scaled(product(out, a, b).to(out.math), alpha)
    return result if known(beta == 0) else result + scaled(c.to(out.math), beta)


def _softmax(op: str, out: Result, x: Operand, dim: int) -> Expr:
    if x.rank == 0:
        return call(op, out.promote(x).unsqueeze(0)).squeeze(0)
    return call(op, out.promote(x), axis=dim)


@rule("_softmax")
def softmax(out: Result, x: Operand, dim: int, *_: Any) -> Expr:
    return _softmax("Softmax", out, x, dim)


@rule("_log_softmax")
def log_softmax(out: Result, x: Operand, dim: int, *_: Any) -> Expr:
    return _softmax("LogSoftmax", out, x, dim)


def _as_heads(x: Operand, batch: list[Size], heads: Size, last: list[Size]) -> Expr:
    """As [batch, heads, length, size], whatever its leading axes are."""
    whole = x.expand([*batch, heads, *last])
    return whole if len(batch) == 1 else whole.reshape([math.prod(batch), heads, *last])


@rule("scaled_dot_product_attention", whole=always)
def attention(
    out: Result,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    is_grouped: bool,
) -> Expr:
    if dropout != 0:
        raise CannotLowerError("its dropout draws from PyTorch's random generator")
    dtype = out.layer_type("Attention")
    batch, heads = list(out.shape[:-3]), out.shape[-3] if len(out.shape) > 2 else 1
    shares_heads = is_grouped and known(key.shape[-3] == value.shape[-3])
    if is_grouped and not shares_heads:
        raise CannotLowerError("its keys and values have different numbers of heads")
    key_heads = key.shape[-3] if shares_heads else heads
    operands = [
        _as_heads(x, batch, count, list(x.shape[-2:])).to(dtype)
        for x, count in ((query, heads), (key, key_heads), (value, key_heads))
    ]
    if mask is not None:
        # Attention would take a mask that is too short for the keys as their end.
        *leading, mask_heads, rows, _ = (1,) * (max(len(out.shape), 3) - mask.rank) + mask.shape
        leading = leading if len(batch) == 1 else batch
        counted = _as_heads(mask, leading, mask_heads, [rows, key.shape[-2]])
        operands.append(counted if mask.dtype == "bool" else counted.to(dtype))
    result = call("Attention", *operands, is_causal=is_causal, scale=scale)
    return result if len(out.shape) == 4 else result.reshape(out.shape)


@rule("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    out: Result, query: Operand, key: Operand, value: Operand, *settings: Any
) -> list[Expr | None]:
    dropout, is_causal, mask, scale = settings
    return [attention(out, query, key, value, mask, dropout, is_causal, scale, True), None]


def _or_filled(x: Operand | None, shape: list[Size], value: float, dtype: str) -> Expr:
    return full(shape, value, dtype) if x is None else x.to(dtype)


def _statistics(x: Expr, axes: list[int], epsilon: float) -> tuple[Expr, Expr]:
    """The mean and the reciprocal of the deviation, which the gradient needs."""
    mean, variance = moments(x, axes)
    return mean, 1 / call("Sqrt", variance + epsilon)


@rule("native_layer_norm")
def layer_norm(
    out: Result,
    x: Operand,
    shape: list[Size],
    weight: Operand | None,
    bias: Operand | None,
    epsilon: float,
) -> tuple[Expr, ...]:
    given, axis = x.to(out.math), x.rank - len(shape)
    scale, shift = _or_filled(weight, shape, 1, out.math), optional(bias, out.math)
    result = call("LayerNormalization", given, scale, shift, axis=axis, epsilon=epsilon)
    return result, *_statistics(given, list(range(axis, x.rank)), epsilon)


@rule("rms_norm", whole=always)
def rms_norm(
    out: Result, x: Operand, shape: list[Size], weight: Operand | None, epsilon: float | None
) -> Expr:
    dtype = math_type(x.dtype)
    epsilon = torch.finfo(getattr(torch, dtype)).eps if epsilon is None else epsilon
    scale = _or_filled(weight, shape, 1, dtype)
    return call("RMSNormalization", x.to(dtype), scale, axis=-len(shape), epsilon=epsilon)


@rule("native_group_norm")
def group_norm(
    out: Result,
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    items: Size,
    channels: Size,
    pixels: Size,
    groups: int,
    epsilon: float,
) -> tuple[Expr, ...]:
    given = x.to(out.math)
    scale, shift = (
        _or_filled(weight, [channels], 1, out.math),
        _or_filled(bias, [channels], 0, out.math),
    )
    result = call("GroupNormalization", given, scale, shift, num_groups=groups, epsilon=epsilon)
    grouped = given.reshape([items, groups, channels // groups * pixels])
    return result, *(each.squeeze(2) for each in _statistics(grouped, [2], epsilon))


@rule("_native_batch_norm_legit_no_training")
def batch_norm(
    out: Result,
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    mean: Expr,
    variance: Expr,
    momentum: float,
    epsilon: float,
) -> tuple[Expr, ...]:
    channels = [x.shape[1]]
    affine = _or_filled(weight, channels, 1, out.math), _or_filled(bias, channels, 0, out.math)
    given, mean, variance = (each.to(out.math) for each in (x, mean, variance))
    result = call("BatchNormalization", given, *affine, mean, variance, epsilon=epsilon)
    return result, full([0], 0, out.math), full([0], 0, out.math)


@rule("_native_batch_norm_legit.no_stats")
def batch_norm_by_itself(
    out: Result, x: Operand, weight: Operand | None, bias: Operand | None, *settings: Any
) -> tuple[Expr, ...]:
    """PyTorch spells an instance normalisation so, as one item with all the channels."""
    _, momentum, epsilon = settings
    given, channels = x.to(out.math), [x.shape[1]]
    mean, variance = (each.reshape(channels) for each in moments(given, [0, *range(2, x.rank)]))
    if known(x.shape[0] == 1) and x.rank > 2:
        affine = _or_filled(weight, channels, 1, out.math), _or_filled(bias, channels, 0, out.math)
        result = call("InstanceNormalization", given, *affine, epsilon=epsilon)
    else:
        result = batch_norm(out, x, weight, bias, mean, variance, momentum, epsilon)[0]
    return result, mean, 1 / call("Sqrt", variance + epsilon)
