"""What a graph is made of, and where its nodes run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._tensor import Tensor

CHOSEN, INHERITED, FALLBACK, DECOMPOSED = 1, 2, 4, 8  # the flags of tenon/call.h
_PLACEMENTS = (
    "",
    "kernel",
    "region",
    "view",
    "folded",
    "unused",
    "dynamic",
    "decomposed",
    "control",
    "nowhere",
)


class TensorSpec(NamedTuple):
    """A tensor's type and shape, which `infer` takes and returns."""

    dtype: Any
    shape: tuple[int, ...]


@dataclass(frozen=True)
class NodeInfo:
    """Where a node runs, and why."""

    name: str
    op: str
    # "kernel", "region", "view", "folded", "unused", "dynamic", "decomposed", "control", or in
    # advice "nowhere"
    placement: str
    backend: str
    plugin: str
    kernel: str
    implementation: str
    reason: str  # why the kernels before this one were passed by
    outputs: str
    region: int | None  # shared by the nodes that are fused into one
    inherited: bool
    fallback: bool
    node: int = 0  # its index in the graph; of a piece, that of the node which it is part of
    depth: int = 0  # of a piece: how many decompositions or bodies lie around it
    copies: str = ""  # the dense copies that each run makes for it
    copied_bytes: int = 0


def node_infos(rows: Iterable[dict[str, Any]]) -> list[NodeInfo]:
    nodes = []
    for row in rows:
        flags = row.pop("flags")
        row["placement"] = _PLACEMENTS[row["placement"]]
        row["region"] = None if row["region"] < 0 else row["region"]
        inherited, fallback = bool(flags & INHERITED), bool(flags & FALLBACK)
        nodes.append(NodeInfo(**row, inherited=inherited, fallback=fallback))
    return nodes


@dataclass(frozen=True)
class Node:
    """A node, as it was added. Its inputs and outputs are the numbers of its graph's values."""

    op: str
    name: str
    inputs: tuple[int | None, ...]  # None for an absent one
    outputs: tuple[int, ...]
    attributes: dict[str, Any]  # of a Scan: "scanned", "axes" and "directions"
    bodies: "tuple[GraphInfo, ...]"  # of an If, a Loop or a Scan
    captures: int  # how many of its last inputs it only hands on, as each body's last inputs


@dataclass(frozen=True)
class GraphInfo:
    """A model's graph, or a body. Each numbers its own values."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    constants: dict[int, Tensor]
    nodes: tuple[Node, ...]


def _node(
    op: str, name: str, inputs: tuple[int, ...], first: int, count: int, attrs: Any, control: Any
) -> Node:
    pairs = ((key, value) for key, _, value in attrs)
    bodies, captures, scanned, axes, directions = control or ((), 0, 0, (), ())
    return Node(
        op,
        name,
        tuple(None if value < 0 else value for value in inputs),
        tuple(range(first, first + count)),
        {"scanned": scanned, "axes": axes, "directions": directions} if scanned else dict(pairs),
        tuple(graph_info(*body) for body in bodies),
        captures,
    )


def graph_info(inputs: Any, outputs: Any, constants: dict[int, Tensor], nodes: Any) -> GraphInfo:
    """From what the extension's `describe` gives."""
    return GraphInfo(
        tuple(value for _, value, _ in inputs),
        tuple(value for _, value, _ in outputs),
        constants,
        tuple(_node(*node) for node in nodes),
    )
