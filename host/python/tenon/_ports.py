"""What a model and its variables share: taking inputs as a Python function does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from . import _foreign
from ._tensor import Tensor, as_tensor, borrow, is_literal, literal_as
from ._text import plain

_MOST_LISTED = 6
Slots = tuple[Tensor | None, ...]
# An argument that had to be copied, the copy, and its values before the run.
_Copies = list[tuple[Any, Tensor, bytes]]


@dataclass(frozen=True)
class ModelPort:
    """An input or an output of a model. None stands for what the model leaves open."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None  # a free size is its name, if it has one
    optional: bool

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape or ())
        shape = "" if self.shape is None else f"[{sizes}]"
        return plain(f"{self.name}: {self.dtype or 'any'}{shape}")


def _listed(ports: Sequence[ModelPort]) -> str:
    more = [f"and {len(ports) - _MOST_LISTED} more"] if len(ports) > _MOST_LISTED else []
    return ", ".join([*map(str, ports[:_MOST_LISTED]), *more])


def borrow_for(port: ModelPort, value: Any) -> tuple[Tensor, bool]:
    """A tensor for one call, and whether it is a copy. Python numbers take the port's type."""
    return (literal_as(value, port.dtype), True) if is_literal(value) else borrow(value)


class Runner:
    """Runs a graph, through `_launch`, on arguments for these ports."""

    def __init__(self, inputs: tuple[ModelPort, ...], outputs: tuple[ModelPort, ...]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._indices = {port.name: index for index, port in enumerate(inputs)}
        self._new_outputs = (None,) * len(outputs)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs it on inputs given by position, by name, or in one mapping.

        It returns a Tensor, or if the model has several outputs a tuple of them.
        """
        results = self._run(inputs, named, self._new_outputs)
        return results[0] if len(results) == 1 else results

    def run(
        self,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any] | None = None,
        *,
        outputs: Sequence[str] | None = None,
    ) -> dict[str, Tensor]:
        """Runs it, and returns the outputs by name: all of them, or those in `outputs`.

        `out` names arrays to write some into.
        """
        if isinstance(inputs, list | tuple | None) and isinstance(out, Mapping):
            selection = f", outputs={list(inputs)!r}" if inputs else ""
            raise TypeError(
                f"the inputs come first: write run(feeds{selection}), which returns a dict by name"
            )
        if isinstance(outputs, str):
            raise TypeError(f"'outputs' is a list of names: write outputs=[{outputs!r}]")
        out = out or {}
        outputs = None if outputs is None else list(outputs)
        needed = self._find_outputs([*out, *(outputs or ())])
        runner = self if outputs is None else self._giving(needed)
        names = [port.name for port in runner.outputs]
        slots = tuple(as_tensor(out[name], copy=False) if name in out else None for name in names)
        results = dict(zip(names, runner._run((), inputs, slots), strict=True))
        return results if outputs is None else {name: results[name] for name in outputs}

    def _find_outputs(self, names: Sequence[str]) -> tuple[int, ...]:
        known = [port.name for port in self.outputs] if names else []
        if unknown := set(names) - set(known):
            has = _listed(self.outputs)
            raise TypeError(f"the model has no output {min(unknown)!r}; it gives ({has})")
        return tuple(sorted({known.index(name) for name in names}))

    def _giving(self, outputs: tuple[int, ...]) -> "Runner":
        """One that gives at least these outputs."""
        return self

    def _misuse(self, cause: str) -> TypeError:
        required = [port for port in self.inputs if not port.optional]
        return TypeError(f"{cause}; it takes ({_listed(required)})")

    def _launch(self, inputs: Slots, outputs: Slots) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def _run(
        self, inputs: tuple[Any, ...], named: Mapping[str, Any], outputs: Slots
    ) -> tuple[Tensor, ...]:
        copies: _Copies = []
        results = self._launch(self._bind(inputs, named, copies), outputs)
        for argument, copy, before in copies:
            if copy.tobytes() != before:  # an op has written that input
                _foreign.write_back(argument, copy)
        return results

    def _arrange(self, inputs: tuple[Any, ...], named: Mapping[str, Any]) -> list[Any]:
        """An argument or None for each input."""
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            return self._arrange((), {**inputs[0], **named})
        if len(inputs) > len(self.inputs):
            raise self._misuse(f"the model got {len(inputs)} inputs")
        values = [*inputs, *[None] * (len(self.inputs) - len(inputs))]
        for name, value in named.items():
            if name not in self._indices:
                raise self._misuse(f"the model has no input {name!r}")
            if self._indices[name] < len(inputs):
                raise self._misuse(f"the model got {name!r} twice")
            values[self._indices[name]] = value
        return values

    def _bind(self, inputs: tuple[Any, ...], named: Mapping[str, Any], copies: _Copies) -> Slots:
        return tuple(map(self._convert, self._arrange(inputs, named), self.inputs, repeat(copies)))

    def _convert(self, value: Any, port: ModelPort, copies: _Copies) -> Tensor | None:
        if isinstance(value, Tensor) or (value is None and port.optional):
            return value
        if value is None:
            raise self._misuse(f"the call lacks the input {port.name!r}")
        result, copied = borrow_for(port, value)
        if copied:
            copies.append((value, result, result.tobytes()))
        return result

    def __repr__(self) -> str:
        required = _listed([port for port in self.inputs if not port.optional])
        return f"<tenon.{type(self).__name__} ({required}) -> ({_listed(self.outputs)})>"
