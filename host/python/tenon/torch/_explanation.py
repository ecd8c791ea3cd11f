"""What compiled graphs report of themselves when they run."""

from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field

from .._describe import NodeInfo
from .._model import Model
from .._tensor import Tensor
from .._text import plain


@dataclass(frozen=True)
class LeftOp:
    """An op that stays in PyTorch."""

    __module__ = "tenon.torch"
    op: str
    reason: str
    source: str  # the file and the line that call it, if PyTorch knows them

    def __str__(self) -> str:
        return plain(f"{self.op}{f' at {self.source}' if self.source else ''}: {self.reason}")


@dataclass(frozen=True, eq=False)
class Report:
    """Of one graph."""

    lowered: list[str]
    left: list[LeftOp]


def describe_left(left: list[LeftOp]) -> str:
    counted = Counter(left).items()
    return "\n".join(
        f"  {each}" + (f" ({count} times)" if count > 1 else "") for each, count in counted
    )


@dataclass
class Explanation:
    """What ran where. A graph counts once, however often it ran."""

    __module__ = "tenon.torch"
    graphs: int = 0  # more than one if Dynamo has broken the graph, or traced it for other sizes
    lowered: Counter[str] = field(default_factory=Counter)  # by ATen op
    left: list[LeftOp] = field(default_factory=list)
    segments: list[list[NodeInfo]] = field(default_factory=list)  # each one's `Model.explain`
    _seen: set[object] = field(default_factory=set, repr=False, compare=False)

    def _add_graph(self, report: Report) -> None:
        if report not in self._seen:
            self._seen.add(report)
            self.graphs += 1
            self.lowered.update(report.lowered)
            self.left += report.left

    def _add_segment(self, model: Model, inputs: tuple[Tensor, ...]) -> None:
        if model not in self._seen:
            self._seen.add(model)
            self.segments.append(model.explain(*inputs))

    def __str__(self) -> str:
        working = (
            n for nodes in self.segments for n in nodes if n.placement in ("kernel", "region")
        )
        backends = Counter(node.backend for node in working).most_common()
        lines = [
            f"graphs: {self.graphs}, segments: {len(self.segments)}",
            f"lowered: {self.lowered.total()} ops",
            *(plain(f"  {count} nodes on {backend}") for backend, count in backends),
            f"left in PyTorch: {len(self.left)} ops",
        ]
        return "\n".join([*lines, describe_left(self.left)]).rstrip()


current: ContextVar[Explanation | None] = ContextVar("tenon.torch.explanation", default=None)
