"""An op's output shapes for PyTorch's symbolic sizes, from a schema that knows only numbers.

The schema is asked about several values of each symbol. If every output size follows one straight
line in the symbols, that is its formula. Otherwise the graph is tied to the present sizes.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import DataDependentOutputException

from .._builder import GraphBuilder
from .._describe import TensorSpec
from .._errors import Error
from .._op import op as op_named
from .._tensor import tensor
from ._sizes import Size, Symbol, evaluate, formula, hint, symbols_of

_Sizes = Mapping[Symbol, int]
_Ask = Callable[[_Sizes], list[TensorSpec]]

# Odd and even values, near and far, so that rounding and limits show.
_PROBES = (2, 3, 4, 5, 7, 16, 33, 1021, 1 << 20)


def _ask(op: str, inputs: list[Any], keywords: dict[str, Any], sizes: _Sizes) -> list[Any]:
    builder = GraphBuilder()
    values = [
        x
        if x is None
        else builder.input(str(i), x.dtype, [evaluate(formula(n), sizes) for n in x.shape])
        for i, x in enumerate(inputs)
    ]
    given = builder.node(op, *values, **keywords)
    results = given if isinstance(given, tuple) else () if given is None else (given,)
    return list(builder.build(**{str(i): each for i, each in enumerate(results)}).infer().values())


def _flat(specs: list[TensorSpec]) -> list[int]:
    return [size for spec in specs for size in spec.shape]


def _answers(ask: _Ask, sizes: _Sizes) -> list[int] | None:
    try:
        return _flat(ask(sizes))
    except Error:
        return None


def _slopes(ask: _Ask, sizes: _Sizes, group: list[Symbol]) -> list[int] | None:
    """How each output size grows with these symbols, which move together; None if it is no line."""
    here, present = _flat(ask(sizes)), sizes[group[0]]
    beside = _answers(ask, {**sizes, **dict.fromkeys(group, present + 1)})
    if beside is None:
        return None
    slopes = [after - before for before, after in zip(here, beside, strict=True)]
    for probe in _PROBES:
        found = _answers(ask, {**sizes, **dict.fromkeys(group, probe)})
        line = [size + slope * (probe - present) for size, slope in zip(here, slopes, strict=True)]
        if found not in (None, line):  # a size that is refused now is refused in a run too
            return None
    return slopes


def _formulas(ask: _Ask, symbols: Mapping[Symbol, Size], sizes: _Sizes) -> list[Size] | None:
    formulas: list[Size] = _flat(ask(sizes))
    moved, pending = list(formulas), sorted(sizes, key=str)
    while pending:
        group, present = pending[:1], sizes[pending[0]]
        if (slopes := _slopes(ask, sizes, group)) is None:  # perhaps it must equal others
            group = [symbol for symbol in pending if sizes[symbol] == present]
            slopes = _slopes(ask, sizes, group)
        if slopes is None:
            slopes = [0] * len(formulas)
            torch._check(symbols[group[0]] == present)
        for symbol in group[1:]:
            torch._check(symbols[symbol] == symbols[group[0]])
        step = symbols[group[0]] - present
        formulas = [size + slope * step for size, slope in zip(formulas, slopes, strict=True)]
        moved = [size + slope for size, slope in zip(moved, slopes, strict=True)]
        pending = [symbol for symbol in pending if symbol not in group]
    return (
        formulas if _answers(ask, {s: n + 1 for s, n in sizes.items()}) in (None, moved) else None
    )


def _symbols(inputs: list[Any]) -> dict[Symbol, Size]:
    """Each symbol of the inputs' shapes, as a SymInt."""
    sizes = [size for x in inputs if x is not None for size in x.shape if hint(size) is not size]
    if not sizes:
        return {}
    environment = sizes[0].node.shape_env
    hints = defaultdict(lambda: None, {s: int(n) for s, n in environment.backed_var_to_val.items()})
    return {
        symbol: environment.create_symintnode(symbol, hint=hints[symbol])
        for symbol in symbols_of(map(formula, sizes))
    }


def _open_outputs(target: Any, name: str, inputs: list[Any], keywords: dict[str, Any]) -> list[Any]:
    """Only a run tells these sizes. One on ones tells the types and the numbers of axes."""
    called, context = op_named(name), torch.library.get_ctx()
    if not called.schema.pure:
        raise DataDependentOutputException(target)
    try:
        ones = [
            x if x is None else tensor(np.ones(list(map(hint, x.shape))), x.dtype) for x in inputs
        ]
        given = called(*ones, **keywords)
    except Error:
        raise DataDependentOutputException(target) from None
    return [
        _fake([context.new_dynamic_size() for _ in each.shape], each.dtype)
        for each in (given if isinstance(given, tuple) else (given,))
    ]


def _fake(shape: list[Size], dtype: str) -> torch.Tensor:
    return torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")


def infer_outputs(target: Any, op: str, inputs: list[Any], keywords: dict[str, Any]) -> list[Any]:
    """Fake tensors like the op's outputs. If they cannot be known, Dynamo runs it eagerly."""
    symbols = _symbols(inputs)
    sizes = {symbol: hint(size) for symbol, size in symbols.items()}
    if None in sizes.values() or any(isinstance(each, torch.Tensor) for each in keywords.values()):
        raise DataDependentOutputException(target)

    def ask(given: _Sizes) -> list[Any]:
        return _ask(op, inputs, keywords, given)

    specs = ask(sizes)
    if None in specs:
        return _open_outputs(target, op, inputs, keywords)
    formulas = _formulas(ask, symbols, sizes)
    if formulas is None:
        for symbol, size in symbols.items():
            torch._check(size == sizes[symbol])
    parts = iter(_flat(specs) if formulas is None else formulas)
    return [_fake([next(parts) for _ in spec.shape], spec.dtype) for spec in specs]
