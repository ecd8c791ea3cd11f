"""The state that a model carries from one run to the next."""

from collections.abc import Iterator
from typing import Any

from . import _core
from ._ports import ModelPort, Runner, Slots, borrow_for
from ._tensor import Tensor


def _spread(slots: Slots, places: list[int], count: int) -> Slots:
    spread: list[Tensor | None] = [None] * count
    for place, slot in zip(places, slots, strict=True):
        spread[place] = slot
    return tuple(spread)


class Variables(Runner):
    """A value for each of a model's variables, from `Model.variables`. It serves one call at once.

    It is called like its model, without the tied inputs and outputs. Indexing it by an input's name
    gets or sets a copy of that variable.
    """

    __module__ = "tenon"
    inputs: tuple[ModelPort, ...]
    outputs: tuple[ModelPort, ...]

    def __init__(
        self, graph: _core.Graph, inputs: tuple[ModelPort, ...], outputs: tuple[ModelPort, ...]
    ) -> None:
        self._variables = _core.Variables(graph)
        ties = {i: tie for i, (_, _, tie) in enumerate(_core.ports(graph, False)) if tie >= 0}
        self._tied = {inputs[index].name: (index, inputs[index]) for index in ties}
        self._free_inputs = [index for index in range(len(inputs)) if index not in ties]
        self._free_outputs = sorted(set(range(len(outputs))) - set(ties.values()))
        super().__init__(
            tuple(inputs[index] for index in self._free_inputs),
            tuple(outputs[index] for index in self._free_outputs),
        )

    def __getitem__(self, name: str) -> Tensor:
        return self._variables.get(self._find(name)[0])

    def __setitem__(self, name: str, value: Any) -> None:
        index, port = self._find(name)
        self._variables.set(index, borrow_for(port, value)[0])

    def __iter__(self) -> Iterator[str]:
        return iter(self._tied)

    def _find(self, name: str) -> tuple[int, ModelPort]:
        if name not in self._tied:
            raise KeyError(f"the model has no variable {name!r}")
        return self._tied[name]

    def _launch(self, inputs: Slots, outputs: Slots) -> tuple[Tensor, ...]:
        results = self._variables.run(
            _spread(inputs, self._free_inputs, len(inputs) + len(self._tied)),
            _spread(outputs, self._free_outputs, len(outputs) + len(self._tied)),
        )
        return tuple(result for result in results if result is not None)
