"""Decides for each node of an ATen graph what it is in Tenon, or why it stays in PyTorch."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from .._dtypes import ONNX_NUMBERS, dtype_name
from .._errors import Error
from .._model import Model
from .._plugins import kernels
from .._settings import current_backend
from .._value import Value
from . import _ops, _patterns, _rules  # noqa: F401
from ._emit import Emitter, tensor_of
from ._expression import CannotLowerError, Expr, Numbers, Operand, full, leaves
from ._sizes import SYMBOLIC, Symbol, fills_storage, formula, hint, known, symbols_of
from ._table import RULES, HasKernel, Result

# Ops that give a Python number or check something, and compute no tensor.
_BOOKKEEPING = ("aten._assert", "aten._functional_assert", "aten._local_scalar_dense", "aten.sym_")


@dataclass
class Lowering:
    """A node is `lowered`, or `left`, or neither if it computes no tensor.

    An op with several outputs is lowered through the nodes that pick them.
    """

    lowered: dict[Node, Expr] = field(default_factory=dict)
    left: dict[Node, str] = field(default_factory=dict)
    # The first node whose value is a symbol, or whose tensor has it as a size or a stride.
    sources: dict[Symbol, tuple[Node, Any, int]] = field(default_factory=dict)


def is_pick(node: Node) -> bool:
    return node.target is operator.getitem


def origin(node: Node) -> Node:
    """The op that gives a tensor, even if it gives several."""
    return origin(node.args[0]) if is_pick(node) else node


def is_view(node: Node) -> bool:
    target = origin(node).target
    return bool(getattr(target, "is_view", False)) or target is torch.ops.aten._unsafe_view.default


def has_open_size(node: Node) -> bool:
    """Whether only running it tells its result's shape."""
    return bool(origin(node).meta.get("unbacked_bindings"))


def needed_symbols(node: Node, expression: Expr) -> set[Symbol]:
    """Those that a run must know first: for the expression's numbers, and its result's memory."""
    formulas = [
        f for leaf in leaves([expression]) if isinstance(leaf, Numbers) for f in leaf.formulas
    ]
    if not has_open_size(node) and not is_view(node):
        result = node.meta["val"]
        formulas += map(formula, (*result.shape, *result.stride(), result.storage_offset()))
    return symbols_of(formulas)


def _tensors(value: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


def _note_symbols(node: Node, sources: dict[Symbol, tuple[Node, Any, int]]) -> None:
    value, aten = node.meta.get("val"), torch.ops.aten
    found: list[tuple[Any, Any, int]] = [(value, None, 0)]
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        found += [(size, aten.sym_size.int, axis) for axis, size in enumerate(value.shape)]
        found += [(step, aten.sym_stride.int, axis) for axis, step in enumerate(value.stride())]
    for number, getter, axis in found:
        if isinstance(number, SYMBOLIC) and number.node.expr.is_Symbol:
            sources.setdefault(number.node.expr, (node, getter, axis))


def _refuse_foreign(tensor: torch.Tensor) -> None:
    if tensor.device.type != "cpu":
        raise CannotLowerError(f"a tensor is on PyTorch's device {tensor.device.type}")
    if tensor.layout != torch.strided:
        raise CannotLowerError(f"a tensor has the layout {tensor.layout}")
    if dtype_name(tensor.dtype) not in ONNX_NUMBERS:
        raise CannotLowerError(f"Tenon has no type {dtype_name(tensor.dtype)}")


def _operand(node: Node) -> Any:
    value = node.meta["val"]
    return Operand(node) if isinstance(value, torch.Tensor) else value


def _arguments(node: Node) -> list[Any]:
    """All of them, in the order of the op's schema."""
    rest = node.target._schema.arguments[len(node.args) :]
    given = [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]
    return [list(each) if isinstance(each, list) else each for each in map_arg(given, _operand)]


def _hinted_shape(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(map(hint, tensor.shape))


def _stand_in(expressions: Sequence[Expr]) -> Model | None:
    """A model of them for the sizes being traced, unless the data decide one of those."""
    ends = list(leaves(expressions))
    shapes = {end: _hinted_shape(end.example) for end in ends if isinstance(end, Operand)}
    hints = [end.hints for end in ends if isinstance(end, Numbers)]
    if any(None in each for each in (*shapes.values(), *hints)):
        return None
    inputs: dict[Operand, Value] = {}
    emitter = Emitter(inputs.__getitem__, lambda n: emitter.builder.constant(tensor_of(n, n.hints)))
    for index, (operand, shape) in enumerate(shapes.items()):
        inputs[operand] = emitter.builder.input(str(index), operand.dtype, shape)
    return emitter.builder.build(**{str(i): emitter.emit(x) for i, x in enumerate(expressions)})


def _verify(lowered: dict[Node, Expr]) -> Model | None:
    """Has Tenon check the calls, and agree with PyTorch on their results. Returns the stand-in."""
    try:
        model = _stand_in(list(lowered.values())) if lowered else None
        inferred = model.infer().values() if model else ()
    except (Error, OverflowError) as error:
        raise CannotLowerError(str(error)) from None
    for found, node in zip(inferred, lowered, strict=False):
        wanted = dtype_name(node.meta["val"].dtype), _hinted_shape(node.meta["val"])
        if found is not None and None not in wanted[1] and found != wanted:
            raise CannotLowerError(f"Tenon's ops would give {tuple(found)}, and not {wanted}")
    return model


def _is_served(model: Model | None, ops: set[str]) -> bool:
    """Whether the backend's own kernels take these ops of it."""
    nodes = [each for each in model.advise() if each.op in ops] if model else None
    return nodes is not None and all(
        n.placement in ("kernel", "region") and not n.fallback for n in nodes
    )


class _Lowerer:
    def __init__(self, graph: torch.fx.Graph) -> None:
        self.found = Lowering()
        self._reads_storage = any("as_strided" in str(node.target) for node in graph.nodes)
        self._backend = current_backend().partition(":")[0]

    @functools.cached_property
    def _kernel_types(self) -> set[tuple[str, str]]:
        return {(each.op, dtype) for each in kernels(self._backend) for dtype in each.dtypes or ()}

    def visit(self, node: Node) -> None:
        _note_symbols(node, self.found.sources)
        is_op = isinstance(node.target, torch._ops.OperatorBase)
        if not is_op or str(node.target).startswith(_BOOKKEEPING) or _ops.runs_by_itself(node):
            return
        try:
            self.found.lowered.update(self._lower(node))
        except CannotLowerError as error:
            self._leave(node, str(error))
        except GuardOnDataDependentSymNode:
            self._leave(node, "its lowering must know a size that depends on the data")

    def _leave(self, node: Node, reason: str) -> None:
        if not is_view(node):  # which costs PyTorch no work
            self.found.left[node] = reason

    def _lower(self, node: Node) -> dict[Node, Expr]:
        value = node.meta.get("val")
        for tensor in _tensors([value, [each.meta.get("val") for each in node.all_input_nodes]]):
            _refuse_foreign(tensor)
        narrow: set[str] = set()  # the ops that get a 16-bit type as it is

        def has_kernel(op: str, dtype: str) -> bool:
            narrow.update([op] if (op, dtype) in self._kernel_types else [])
            return op in narrow

        lowered = self._expressions(node, has_kernel)
        model = _verify(lowered)
        if narrow and not _is_served(model, narrow):
            lowered = self._expressions(node, lambda op, dtype: False)
            _verify(lowered)
        return lowered

    def _expressions(self, node: Node, has_kernel: HasKernel) -> dict[Node, Expr]:
        given = self._apply_rule(node, has_kernel)
        if isinstance(node.meta["val"], torch.Tensor):
            return {node: self._finish(node, given[0])}
        return {user: self._finish(user, given[user.args[1]]) for user in node.users}

    def _apply_rule(self, node: Node, has_kernel: HasKernel) -> Sequence[Expr | None]:
        """An expression for each output, or None for one that the rule does not give."""
        if _ops.is_ours(node.target):
            return _ops.lower(node, _arguments(node))
        if str(node.target) not in RULES:
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            raise CannotLowerError(
                "it draws from PyTorch's random generator" if is_random else "it has no lowering"
            )
        value = node.meta["val"]
        results = [value] if isinstance(value, torch.Tensor) else value
        is_empty = all(each is None or known(each.numel() == 0) for each in results)
        if is_empty and not has_open_size(node):
            return [
                each if each is None else full(each.shape, 0, dtype_name(each.dtype))
                for each in results
            ]
        first = _tensors(value)[0]
        out = Result(tuple(first.shape), dtype_name(first.dtype), has_kernel)
        given = _patterns.match(node) or RULES[str(node.target)](out, *_arguments(node))
        return [given] if isinstance(given, Expr) else given

    def _finish(self, node: Node, expression: Expr | None) -> Expr:
        result = node.meta["val"]
        if expression is None:
            raise CannotLowerError(f"its output {node.args[1]} has no lowering")
        if self._reads_storage and not (
            is_view(node) or has_open_size(node) or fills_storage(result)
        ):
            raise CannotLowerError("as_strided may read the memory around its result")
        expression = expression.to(dtype_name(result.dtype))
        if unknown := needed_symbols(node, expression) - self.found.sources.keys():
            raise CannotLowerError(f"no input gives the size {unknown.pop()}")
        return expression


def lower(graph: torch.fx.Graph) -> Lowering:
    lowerer = _Lowerer(graph)
    for node in graph.nodes:
        lowerer.visit(node)
    return lowerer.found
