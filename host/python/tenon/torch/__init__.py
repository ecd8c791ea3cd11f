"""Tenon under PyTorch: the backend of `torch.compile`, and Tenon's ops as `torch.ops.tenon`."""

import contextlib as _contextlib
from collections.abc import Callable as _Callable
from collections.abc import Iterator as _Iterator
from collections.abc import Mapping as _Mapping
from typing import Any as _Any

import torch as _torch

from . import _explanation, _ops
from ._backend import backend
from ._explanation import Explanation, LeftOp

__all__ = ["Explanation", "LeftOp", "backend", "explain", "explaining"]


@_contextlib.contextmanager
def explaining() -> _Iterator[Explanation]:
    """Explains every compiled graph that this thread runs in the block."""
    explanation = Explanation()
    token = _explanation.current.set(explanation)
    try:
        yield explanation
    finally:
        _explanation.current.reset(token)


def explain(
    model: _Callable[..., _Any],
    /,
    *inputs: _Any,
    options: _Mapping[str, _Any] | None = None,
    **named: _Any,
) -> Explanation:
    """Compiles a model, runs it once without gradients, and says what ran where, and why.

    A model that is compiled already keeps its own options.
    """
    forward = getattr(model, "forward", model)
    if not hasattr(forward, "get_compiler_config"):
        model = _torch.compile(model, backend=backend, options=options and dict(options))
    with _torch.no_grad(), explaining() as explanation:
        model(*inputs, **named)
    return explanation


_ops.install()
