"""Arithmetic, functions, activations, comparisons and logic."""

import math
from collections.abc import Callable
from functools import partial

import torch

from ..._dtypes import dtype_name
from .._expression import Expr, Operand, call, full, is_float, math_type, typed, where
from .._sizes import Scalar, known
from .._table import Result, rule

_SAME_MEANING = {
    "acos": "Acos",
    "acosh": "Acosh",
    "asin": "Asin",
    "asinh": "Asinh",
    "atan": "Atan",
    "atanh": "Atanh",
    "abs": "Abs",
    "cos": "Cos",
    "cosh": "Cosh",
    "erf": "Erf",
    "exp": "Exp",
    "expm1": "Expm1",
    "hardswish": "HardSwish",
    "log": "Log",
    "log1p": "Log1p",
    "maximum": "Max",
    "minimum": "Min",
    "mish": "Mish",
    "mul.Scalar": "Mul",
    "mul.Tensor": "Mul",
    "div.Scalar": "Div",
    "div.Tensor": "Div",
    "neg": "Neg",
    "pow.Scalar": "Pow",
    "pow.Tensor_Tensor": "Pow",
    "reciprocal": "Reciprocal",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "silu": "Swish",
    "sin": "Sin",
    "sinh": "Sinh",
    "sqrt": "Sqrt",
    "tan": "Tan",
    "tanh": "Tanh",
}
_ROUNDINGS = {"ceil": "Ceil", "floor": "Floor", "round": "Round"}
_COMPARISONS = {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}


def _has_sign_bit(x: Expr) -> Expr:
    return (x < 0) | (1 / x < 0) if is_float(x.dtype) else x < 0


def _truncate(x: Expr) -> Expr:
    return where(x < 0, call("Ceil", x), call("Floor", x)) if is_float(x.dtype) else x


def _copy_sign(x: Expr, sign: Expr) -> Expr:
    return call("Abs", x) * where(_has_sign_bit(sign), typed(-1, x.dtype), 1)


def _atan2(y: Expr, x: Expr) -> Expr:
    rise, run = call("Abs", y), call("Abs", x)
    slope = where(rise.equals(run), (rise > 0).to(x.dtype), rise / run)  # 0 / 0 and inf / inf
    angle = call("Atan", slope)
    return _copy_sign(where(_has_sign_bit(x), math.pi - angle, angle), y)


def _floor_divide(x: Expr, y: Expr) -> Expr:
    """Goes by the remainder, since a quotient of floats may be rounded up to a whole number."""
    rest = call("Mod", x, y, fmod=1)
    overshot = (~rest.equals(0) & ((rest < 0) ^ (y < 0))).to(x.dtype)
    if not is_float(x.dtype):
        return x / y - overshot
    return where(y.equals(0), x / y, call("Round", (x - rest) / y - overshot))


def _hypot(x: Expr, y: Expr) -> Expr:
    x, y = call("Abs", x), call("Abs", y)
    large, small = call("Max", x, y), call("Min", x, y)
    ratio = where(large.equals(0), 0, small / large)
    is_infinite = call("IsInf", x) | call("IsInf", y)
    return where(is_infinite, math.inf, large * call("Sqrt", 1 + ratio * ratio))


def _ignoring_nan(op: str, x: Expr, y: Expr) -> Expr:
    return where(x.equals(x), where(y.equals(y), call(op, x, y), x), y)


# Functions of operands that have been promoted.
_FORMULAS: dict[str, Callable[..., Expr]] = {
    "atan2": _atan2,
    "copysign.Scalar": _copy_sign,
    "copysign.Tensor": _copy_sign,
    "exp2": lambda x: call("Pow", typed(2, x.dtype), x),
    "floor_divide": _floor_divide,
    "floor_divide.Scalar": _floor_divide,
    "fmax": partial(_ignoring_nan, "Max"),
    "fmin": partial(_ignoring_nan, "Min"),
    "hardsigmoid": partial(call, "HardSigmoid", alpha=1 / 6, beta=0.5),
    "hypot": _hypot,
    "log10": lambda x: call("Log", x) / math.log(10),
    "log2": lambda x: call("Log", x) / math.log(2),
    "rsqrt": lambda x: call("Reciprocal", call("Sqrt", x)),
    "sign": lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),  # 0 for NaN
    "trunc": _truncate,
    **{name: partial(call, op) for name, op in _SAME_MEANING.items()},
    **{
        f"bitwise_{side}_shift.{overload}": partial(call, "BitShift", direction=side.upper())
        for side in ("left", "right")
        for overload in ("Tensor", "Tensor_Scalar", "Scalar_Tensor")
    },
    **{
        f"__{side[0]}shift__.{overload}": partial(call, "BitShift", direction=side.upper())
        for side in ("left", "right")
        for overload in ("Tensor", "Scalar")
    },
}


def _promoting(function: Callable[..., Expr], out: Result, *operands: Scalar) -> Expr:
    return function(*map(out.promote, operands))


def _remainder(fmod: bool, out: Result, x: Scalar, y: Scalar) -> Expr:
    """Unlike other arithmetic, it rounds a scalar to a 16-bit type first."""
    return call("Mod", *(typed(each, out.dtype).to(out.math) for each in (x, y)), fmod=fmod)


def _round(op: str, out: Result, x: Operand) -> Expr:
    return call(op, out.promote(x)) if is_float(x.dtype) else x


def _compare(op: str, out: Result, x: Operand, y: Scalar) -> Expr:
    common = dtype_name(torch.result_type(x.example, y.example if isinstance(y, Operand) else y))
    return call(op, *(typed(each, common).to(math_type(common)) for each in (x, y)))


def _logical(op: str, out: Result, *operands: Operand) -> Expr:
    return call(op, *(each.to("bool") for each in operands))


def _bitwise(op: str, out: Result, *operands: Scalar) -> Expr:
    return call(op if out.dtype == "bool" else f"Bitwise{op}", *map(out.promote, operands))


rule("fmod.Scalar", "fmod.Tensor")(partial(_remainder, True))
rule("remainder.Scalar", "remainder.Scalar_Tensor", "remainder.Tensor")(partial(_remainder, False))
for _name, _function in _FORMULAS.items():
    rule(_name)(partial(_promoting, _function))
for _name, _op in _ROUNDINGS.items():
    rule(_name)(partial(_round, _op))
for _name, _op in _COMPARISONS.items():
    rule(f"{_name}.Scalar", f"{_name}.Tensor")(partial(_compare, _op))
for _name, _op in _LOGIC.items():
    rule(f"logical_{_name}")(partial(_logical, _op))
    _overloads = ["default"] if _name == "not" else ["Scalar", "Tensor"]
    rule(*(f"bitwise_{_name}.{each}" for each in _overloads))(partial(_bitwise, _op))


def scaled(x: Expr, factor: Scalar) -> Expr:
    return x if known(factor == 1) else x * factor


@rule("add.Scalar", "add.Tensor")
def add(out: Result, x: Scalar, y: Scalar, alpha: Scalar) -> Expr:
    return out.promote(x) + scaled(out.promote(y), alpha)


@rule("sub.Scalar", "sub.Tensor")
def subtract(out: Result, x: Scalar, y: Scalar, alpha: Scalar) -> Expr:
    return out.promote(x) - scaled(out.promote(y), alpha)


@rule("div.Scalar_mode", "div.Tensor_mode")
def divide(out: Result, x: Scalar, y: Scalar, rounding: str | None) -> Expr:
    x, y = out.promote(x), out.promote(y)
    if rounding == "floor":
        return _floor_divide(x, y)
    return (
        _truncate((x / y).to(out.dtype).to(out.math)) if rounding == "trunc" else call("Div", x, y)
    )


@rule("pow.Tensor_Scalar")
def power(out: Result, base: Operand, exponent: Scalar) -> Expr:
    """PyTorch's special cases, which differ from pow at infinity, and are faster."""
    x = out.promote(base)
    special: dict[float, Callable[[], Expr]] = {
        2: lambda: x * x,
        3: lambda: x * x * x,
        0.5: lambda: call("Sqrt", x),
        -0.5: lambda: 1 / call("Sqrt", x),
        -1: lambda: 1 / x,
        -2: lambda: 1 / (x * x),
    }
    if isinstance(exponent, int | float) and exponent in special:
        return special[exponent]()
    return call("Pow", x, out.promote(exponent))


@rule("round.decimals")
def round_to_decimals(out: Result, x: Operand, decimals: int) -> Expr:
    given, factor = out.promote(x), 10.0 ** abs(decimals)
    if decimals < 0:
        return call("Round", given / factor) * factor
    return call("Round", given * factor) / factor


@rule("ne.Scalar", "ne.Tensor")
def differ(out: Result, x: Operand, y: Scalar) -> Expr:
    return ~_compare("Equal", out, x, y)


@rule("isnan")
def is_nan(out: Result, x: Operand) -> Expr:
    return call("IsNaN", x) if is_float(x.dtype) else full(out.shape, False, "bool")


@rule("isinf")
def is_infinite(out: Result, x: Operand) -> Expr:
    return call("IsInf", x) if is_float(x.dtype) else full(out.shape, False, "bool")


@rule("where.self")
def choose(out: Result, condition: Operand, yes: Operand, no: Operand) -> Expr:
    return where(condition.to("bool"), out.promote(yes), out.promote(no))


@rule("clamp", "clamp.Tensor", "hardtanh")
def clamp(out: Result, x: Operand, low: Scalar, high: Scalar) -> Expr:
    result = out.promote(x)
    if all(b is None or (isinstance(b, int | float) and not math.isnan(b)) for b in (low, high)):
        return call("Clip", result, low, high)
    result = result if low is None else call("Max", result, out.promote(low))
    return result if high is None else call("Min", result, out.promote(high))


@rule("leaky_relu")
def leaky_relu(out: Result, x: Operand, slope: float) -> Expr:
    return call("LeakyRelu", out.promote(x), alpha=float(slope))


@rule("elu")
def elu(out: Result, x: Operand, alpha: float, scale: float, input_scale: float) -> Expr:
    given = out.promote(x)
    if input_scale == 1:
        return scaled(call("Elu", given, alpha=float(alpha)), scale)
    return scaled(where(given > 0, given, call("Expm1", given * input_scale) * alpha), scale)


@rule("gelu")
def gelu(out: Result, x: Operand, approximate: str) -> Expr:
    return call("Gelu", out.promote(x), approximate=approximate)
