"""Cuts a lowered graph into segments for Tenon, and makes the graph that PyTorch runs around them.

Work goes in stages: PyTorch has the even ones, and Tenon the odd ones. Each node takes the earliest
stage that it can, so there are few segments. A view belongs to no stage. It is repeated wherever it
is read, so only whole tensors cross, and what aliases in eager mode aliases here.
"""

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from ._expression import Operand, leaves
from ._lower import Lowering, is_view, needed_symbols, origin
from ._segment import Segment
from ._sizes import Symbol


class _Partition:
    def __init__(self, graph: Graph, lowering: Lowering) -> None:
        self.lowering, self.lowered = lowering, lowering.lowered
        # An op whose outputs are all lowered is not needed itself, unless it is a view.
        picked = {origin(node) for node in self.lowered if not is_view(node)} - self.lowered.keys()
        self.nodes = [node for node in graph.nodes if node not in picked]
        self.reads = {
            node: [leaf.node for leaf in leaves([expression]) if isinstance(leaf, Operand)]
            for node, expression in self.lowered.items()
        }
        self.symbols = {node: needed_symbols(node, each) for node, each in self.lowered.items()}
        self.in_tenon: dict[Node, int] = {}  # the first stage in which each side can have a node
        self.in_torch: dict[Node, int] = {}
        self.members: dict[int, set[Node]] = defaultdict(set)  # of each segment
        self.outside: set[Node] = set()  # what PyTorch must have
        self._find_stages()
        self._find_needs()

    def is_computed_in_tenon(self, node: Node) -> bool:
        return node in self.lowered and not is_view(node)

    def _has_effects(self, node: Node) -> bool:
        if node.op != "call_function" or node in self.lowered:
            return False
        return node.is_impure() or isinstance(node.target, torch._ops.HigherOrderOperator)

    def _find_stages(self) -> None:
        last_effect = 0  # random numbers are drawn in the order of the program
        for node in self.nodes:
            if node in self.lowered:
                sources = (self.lowering.sources[symbol][0] for symbol in self.symbols[node])
                stages = [self.in_torch[source] + 1 for source in sources]
                self.in_tenon[node] = max(
                    [1, *stages, *map(self.in_tenon.__getitem__, self.reads[node])]
                )
            if self.is_computed_in_tenon(node):
                self.in_torch[node] = self.in_tenon[node] + 1
                continue
            stage = max([0, *map(self.in_torch.__getitem__, node.all_input_nodes)])
            if self._has_effects(node):
                stage = last_effect = max(stage, last_effect)
            self.in_torch[node] = stage
            self.in_tenon.setdefault(node, stage + 1)

    def _find_needs(self) -> None:
        readers: dict[Node, set[int]] = defaultdict(set)  # the segments that read each node
        for node in reversed(self.nodes):
            if node.op in ("placeholder", "output") or self._has_effects(node):
                self.outside.add(node)
            stages = readers[node] if node in self.lowered else set()
            if self.is_computed_in_tenon(node) and (stages or node in self.outside):
                stages = {self.in_tenon[node]}
            if readers[node] - stages:
                self.outside.add(node)
            if node in self.outside and not self.is_computed_in_tenon(node):
                self.outside.update(node.all_input_nodes)
            for stage in stages:
                self.members[stage].add(node)
                self.outside.update(self.lowering.sources[each][0] for each in self.symbols[node])
                for operand in self.reads[node]:
                    readers[operand].add(stage)


class _Assembler:
    def __init__(self, partition: _Partition, is_weight: Callable[[Node], bool]) -> None:
        self.partition, self.is_weight = partition, is_weight
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}

    def add_torch_stage(self, stage: int) -> None:
        parts = self.partition
        for node in parts.nodes:
            is_here = parts.in_torch[node] == stage and not parts.is_computed_in_tenon(node)
            if is_here and node in parts.outside and node.op != "output":
                self.copy(node)

    def copy(self, node: Node) -> None:
        self.copies[node] = self.graph.node_copy(node, self.copies.__getitem__)

    def add_segment(self, stage: int) -> None:
        parts, inside = self.partition, self.partition.members[stage]
        members = [node for node in parts.nodes if node in inside]
        read = (each for node in members for each in parts.reads[node] if each not in inside)
        inputs = list(dict.fromkeys(read))
        outputs = [n for n in members if n in parts.outside and parts.is_computed_in_tenon(n)]
        symbols = sorted({symbol for node in members for symbol in parts.symbols[node]}, key=str)
        weights = [index for index, node in enumerate(inputs) if self.is_weight(node)]
        segment = Segment({n: parts.lowered[n] for n in members}, inputs, symbols, outputs, weights)
        arguments = *map(self.copies.__getitem__, inputs), *map(self._symbol, symbols)
        results = self.graph.call_function(segment.run, arguments)
        for index, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (results, index))

    def _symbol(self, symbol: Symbol) -> Any:
        source, getter, axis = self.partition.lowering.sources[symbol]
        given = self.copies[source]
        return given if getter is None else self.graph.call_function(getter, (given, axis))


def partition(graph: Graph, lowering: Lowering, is_weight: Callable[[Node], bool]) -> Graph:
    """The same computation, with a call of a segment for each group of lowered nodes."""
    parts = _Partition(graph, lowering)
    assembler = _Assembler(parts, is_weight)
    for stage in range(0, max(parts.in_torch.values()) + 1, 2):
        assembler.add_torch_stage(stage)
        if parts.members[stage + 1]:
            assembler.add_segment(stage + 1)
    assembler.copy(graph.output_node())
    return assembler.graph
