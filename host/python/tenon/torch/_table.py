"""The one table of lowerings, and the choice of PyTorch's decompositions that follows from it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._export.utils import _get_decomp_for_cia
from torch.export.exported_program import _override_composite_implicit_decomp

from ._encoder import encoder_layer
from ._expression import HALVES, Expr, Operand, is_float, math_type, typed
from ._sizes import Scalar, Size

_Rule = TypeVar("_Rule", bound=Callable[..., Any])
HasKernel = Callable[[str, str], bool]  # whether the backend has its own, for an op and a type

# By overload, as PyTorch prints it. A rule takes a Result and then all of the op's arguments by
# position. It returns an expression, or one for each output; each is then cast to its type.
RULES: dict[str, Callable[..., Any]] = {}

# Ops that PyTorch would take apart before any backend sees them. Each has a test of its arguments,
# for the calls that are kept whole.
_KEPT_WHOLE: dict[str, Callable[..., bool]] = {}

# Beyond those that lead to Core ATen.
_MORE_DECOMPOSITIONS = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional
    _native_batch_norm_legit_functional
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d addmv bucketize
    adaptive_max_pool2d as_strided_copy
    diag dist max_pool2d_with_indices_backward narrow_copy native_batch_norm new_empty_strided
    permute_copy unbind_copy upsample_bicubic2d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d view_copy
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Result:
    """What a rule must give, as PyTorch has inferred it. Of several outputs it is the first."""

    shape: tuple[Size, ...]
    dtype: str
    has_kernel: HasKernel

    @property
    def math(self) -> str:
        """The type that it is computed in."""
        return math_type(self.dtype)

    def layer_type(self, op: str) -> str:
        """The same, but a backend's kernel for a 16-bit type gets that type."""
        return self.dtype if self.dtype in HALVES and self.has_kernel(op, self.dtype) else self.math

    def promote(self, value: Expr | Scalar) -> Expr:
        """An operand of an elementwise op. A scalar is not rounded to a 16-bit type first."""
        if isinstance(value, Operand) and (value.rank > 0 or not is_float(value.dtype)):
            value = value.to(self.dtype)
        return typed(value, self.math)


def always(*arguments: Any, **named: Any) -> bool:
    return True


def rule(
    *names: str, space: str = "aten", whole: Callable[..., bool] | None = None
) -> Callable[[_Rule], _Rule]:
    """Enters a function for these overloads of ATen's; `default` may be left out."""

    def enter(function: _Rule) -> _Rule:
        for name in names:
            key = f"{space}.{name}" if "." in name else f"{space}.{name}.default"
            RULES[key] = function
            if whole:
                _KEPT_WHOLE[key] = whole
        return function

    return enter


def find_op(key: str) -> Any:
    return functools.reduce(getattr, key.split("."), torch.ops)


def _unless(
    keeps: Callable[..., bool], decompose: Callable[..., Any], /, *given: Any, **named: Any
) -> Any:
    return NotImplemented if keeps(*given, **named) else decompose(*given, **named)


def keeping_layers_whole() -> Any:
    """A context in which tracing does so, by the means that torch.export uses."""
    tests = {find_op(key): keeps for key, keeps in _KEPT_WHOLE.items()}
    return _override_composite_implicit_decomp(
        {
            op: functools.partial(_unless, keeps, _get_decomp_for_cia(op))
            for op, keeps in tests.items()
        }
    )


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Those for ops without a rule. A random op is left whole, to draw the same numbers."""
    more = get_decompositions([getattr(torch.ops.aten, name) for name in _MORE_DECOMPOSITIONS])
    more[torch.ops.aten._transformer_encoder_layer_fwd.default] = encoder_layer
    return {
        op: function
        for op, function in {**_core_aten_decompositions_post_autograd(), **more}.items()
        if str(op) not in RULES
        and torch.Tag.nondeterministic_seeded not in op.tags
        and op.overloadpacket is not torch.ops.aten.logspace  # it would round the exponents
    }
