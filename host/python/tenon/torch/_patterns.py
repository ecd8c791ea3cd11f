"""Layers that models spell out by hand, put together again so that backends get them whole."""

from typing import Any

import torch
from torch.fx import Node

from ._expression import Expr, Operand, call, full
from ._sizes import same_shape

aten = torch.ops.aten


def _arguments(node: Any, *ops: Any) -> tuple[Any, ...]:
    """Those of a node that is one of these ops, and otherwise none."""
    is_match = isinstance(node, Node) and node.target in ops and not node.kwargs
    return tuple(node.args) if is_match else ()


def _root_mean_square(product: Any) -> tuple[Operand, float] | None:
    """The x and the epsilon of `x * rsqrt(mean(x ** 2, -1, keepdim=True) + epsilon)`."""
    match _arguments(product, aten.mul.Tensor):
        case Node() as x, factor if len(root := _arguments(factor, aten.rsqrt.default)) == 1:
            pass
        case _:
            return None
    match _arguments(root[0], aten.add.Tensor):
        case mean, float(epsilon):
            pass
        case _:
            return None
    match _arguments(mean, aten.mean.dim):
        case square, [axis], True if _arguments(square, aten.pow.Tensor_Scalar) == (x, 2):
            given = Operand(x)
            is_last = given.rank > 0 and given.axis(axis) == given.rank - 1
            return (given, epsilon) if is_last and given.dtype in ("float32", "float64") else None
    return None


def match(node: Node) -> Expr | None:
    """An expression for the layer that ends in this node, if it is one."""
    if found := _root_mean_square(node):
        x, epsilon = found
        return call("RMSNormalization", x, full(x.shape[-1:], 1, x.dtype), epsilon=epsilon)
    factors = _arguments(node, aten.mul.Tensor)
    for product, other in (factors, factors[::-1]) if factors else ():
        found = _root_mean_square(product)
        if found and isinstance(other, Node) and isinstance(other.meta["val"], torch.Tensor):
            (x, epsilon), weight = found, Operand(other)
            if weight.dtype == x.dtype and same_shape(weight.shape, x.shape[-1:]):
                return call("RMSNormalization", x, weight, epsilon=epsilon)
    return None
