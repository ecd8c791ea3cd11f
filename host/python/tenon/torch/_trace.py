"""From Dynamo's graph of Python calls to a graph of ATen ops that write nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.traceback import preserve_node_meta
from torch.utils._pytree import tree_leaves

from ._table import RULES, decompositions, keeping_layers_whole

# Gets the ATen graph and its inputs that are weights, and returns what runs it.
Compiler = Callable[[GraphModule, set[Node]], Callable[..., Any]]


def _is_plain(node: Node) -> bool:
    """Whether Dynamo's node is a dense tensor of no subclass, or a size that no data decide."""
    if "example_value" not in node.meta or node.meta.get("unbacked_bindings"):
        # Any other may change some state, such as whether gradients are on.
        return node.op == "output" or node.target is torch._C._log_api_usage_once
    return all(
        each.layout == torch.strided and not each.is_neg()
        if type(each) is FakeTensor
        else isinstance(each, int | torch.SymInt | None)
        for each in tree_leaves(node.meta["example_value"])
    )


def _is_lowerable(node: Node) -> bool:
    is_op = isinstance(node.target, torch._ops.OperatorBase)
    return not is_op or str(node.target) in RULES or str(node.target).startswith("aten.sym_")


def _trace_plain(module: GraphModule) -> GraphModule | None:
    """The ATen graph, if it has only ops of the table.

    Those write nothing and have no effects. So the graph needs none of AOTAutograd's work, which
    takes three times as long.
    """
    examples = [node.meta.get("example_value") for node in _inputs(module)]
    mode = next((each.fake_mode for each in examples if isinstance(each, FakeTensor)), None)
    if (
        mode is None
        or torch.is_autocast_enabled("cpu")
        or not all(map(_is_plain, module.graph.nodes))
    ):
        return None
    interpreter = torch.fx.Interpreter(module)  # which passes on the lines of the source
    with mode, enable_python_dispatcher(), preserve_node_meta():
        traced = make_fx(lambda *given: interpreter.run(*given), decompositions())(*examples)
    if not all(map(_is_lowerable, traced.graph.nodes)):
        return None
    traced.graph.eliminate_dead_code()
    return traced


def _inputs(module: GraphModule) -> list[Node]:
    return list(module.graph.find_nodes(op="placeholder"))


def _is_weight(node: Node) -> bool:
    """Of an input of Dynamo's graph."""
    return bool(node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type"))


def _unwritten_weights(module: GraphModule) -> set[Node]:
    facts = torch._guards.TracingContext.get().fw_metadata
    inputs = _inputs(module)
    first = len(facts.tokens)  # which order the graph's effects
    indices = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    return {inputs[first + index] for index in indices}


def trace(module: GraphModule, inputs: Sequence[Any], compiler: Compiler) -> Any:
    """Returns what runs in the place of Dynamo's graph."""

    def compile_functional(traced: GraphModule, _: Any) -> Any:
        return make_boxed_func(compiler(traced, _unwritten_weights(traced)))

    with keeping_layers_whole():
        if traced := _trace_plain(module):
            pairs = zip(_inputs(module), _inputs(traced), strict=True)
            return compiler(traced, {new for old, new in pairs if _is_weight(old)})
        return aot_autograd(fw_compiler=compile_functional, decompositions=decompositions())(
            module, inputs
        )
