"""The backend that torch.compile calls with each graph that Dynamo has captured."""

import dataclasses
import functools
import re
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from .. import _settings
from .._errors import InvalidArgumentError, UnsupportedError
from . import _explanation, _weights
from ._explanation import LeftOp, Report, describe_left
from ._lower import lower, origin
from ._ops import called_op
from ._partition import partition
from ._trace import trace

_NEEDS_GRADIENTS = "gradients are needed, and Tenon computes none; call it under torch.no_grad()"
_warned: "weakref.WeakSet[Any]" = weakref.WeakSet()


@dataclasses.dataclass(frozen=True)
class _Options:
    backend: str | None = None
    fallback: bool = True
    freeze: bool = False


def _read_options(given: Mapping[str, Any]) -> _Options:
    kinds = {field.name: field.type for field in dataclasses.fields(_Options)}
    for name, value in given.items():
        if name not in kinds:
            raise InvalidArgumentError(f"there is no option {name!r}; there are {', '.join(kinds)}")
        if not isinstance(value, kinds[name]):  # type: ignore[arg-type]
            wanted = "True or False" if kinds[name] is bool else "a backend's name"
            raise InvalidArgumentError(f"the option {name!r} takes {wanted}, not {value!r}")
    return _Options(**given)


@functools.lru_cache(16)
def _settings_for(around: _settings.Settings, backend: str | None, threads: int) -> Any:
    """Cached, because a context is set up again only for another object."""
    threads = threads if around.threads is None else around.threads
    return around._replace(backend=backend or around.backend, threads=threads)


def _runner(
    function: Callable[..., Any], report: Report, backend: str | None
) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        if explanation := _explanation.current.get():
            explanation._add_graph(report)
        settings = _settings_for(_settings.current.get(), backend, torch.get_num_threads())
        token = _settings.current.set(settings)
        try:
            return function(*arguments)
        finally:
            _settings.current.reset(token)

    return run


def _source(node: Node) -> str:
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return ":".join(frames[-1]) if frames else ""


def _compile_aten(options: _Options, module: GraphModule, weights: set[Node]) -> Any:
    with unset_fake_temporarily():
        lowering = lower(module.graph)
    left = [LeftOp(str(called_op(node)), why, _source(node)) for node, why in lowering.left.items()]
    if left and not options.fallback:
        raise UnsupportedError(
            f"fallback is forbidden, and these would stay in PyTorch:\n{describe_left(left)}"
        )
    report = Report(
        [str(node.target) for node in dict.fromkeys(map(origin, lowering.lowered))], left
    )
    frozen = weights if options.freeze else set()
    outer = GraphModule(module, partition(module.graph, lowering, frozen.__contains__))
    return _runner(outer.forward, report, options.backend)


def _needs_gradients(module: GraphModule, inputs: Sequence[Any]) -> bool:
    """An input that has no history yet may get one by being written."""
    tracked = zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True)
    given = {node for node, value in tracked if getattr(value, "requires_grad", False)}
    nodes = (node for node in module.graph.nodes if node not in given)
    values = tree_leaves([node.meta.get("example_value") for node in nodes])
    return any(isinstance(each, torch.Tensor) and each.grad_fn is not None for each in values)


def _leave_to_autograd(options: _Options, module: GraphModule) -> Callable[..., Any]:
    if not options.fallback:
        raise UnsupportedError(f"fallback is forbidden, but {_NEEDS_GRADIENTS}")
    # There is one of these for each torch.compile, however many graphs it leads to.
    compilation = InstructionTranslator.current_tx().output.compiler_fn
    if compilation not in _warned:
        _warned.add(compilation)
        warnings.warn(f"the model runs in PyTorch: {_NEEDS_GRADIENTS}", stacklevel=2)
    report = Report([], [LeftOp("the whole graph", _NEEDS_GRADIENTS, "")])
    return _runner(module.forward, report, options.backend)


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Any:
    """What `torch.compile(model, backend="tenon", options=...)` calls."""
    if mode is not None:
        raise InvalidArgumentError(f"the mode {mode!r} is Inductor's; Tenon takes options alone")
    chosen = _read_options(options or {})
    with _settings.backend(chosen.backend):
        if _needs_gradients(module, inputs):
            return _leave_to_autograd(chosen, module)
        return trace(module, inputs, functools.partial(_compile_aten, chosen))


backend.reset = _weights.forget  # type: ignore[attr-defined]  # for torch.compiler.reset()
