"""Frozen weights: constants that backends may pack, and that are replaced when PyTorch's change.

A weight counts as unchanged while it is the same object, with the same memory, layout and
version counter. Nothing here keeps a weight alive.
"""

import functools
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from .._model import Model
from .._tensor import Tensor, as_tensor

# Batch normalisation updates its statistics without counting a version. So buffers up to this size
# are compared with a copy.
_MOST_COMPARED = 1 << 16
# A buffer that has changed before this many calls in a row is state, such as a cache.
_RESTLESS = 3


def _stamps(weights: Sequence[torch.Tensor]) -> list[tuple[Any, ...]]:
    return [
        (each.data_ptr(), each._version, each.shape, each.stride(), each.dtype) for each in weights
    ]


def _is_buffer(weight: torch.Tensor) -> bool:
    return not isinstance(weight, torch.nn.Parameter)


class _Frozen:
    """One state of a weight. All graphs share it, and so share what backends have packed of it."""

    def __init__(self, weight: torch.Tensor) -> None:
        is_compared = _is_buffer(weight) and weight.numel() <= _MOST_COMPARED
        self.copy = weight.detach().clone() if is_compared else None
        self.tensor = as_tensor(weight.detach() if self.copy is None else self.copy).freeze()
        self.weight, self.stamp = weakref.ref(weight), _stamps([weight])

    def is_current(self) -> bool:
        weight = self.weight()
        if weight is None or _stamps([weight]) != self.stamp:
            return False
        return self.copy is None or bool(torch.equal(weight, self.copy))


_frozen: Any = WeakIdKeyDictionary()  # a weak reference to each weight's state, which models keep


def forget() -> None:
    """Graphs that are compiled from now on read their weights anew."""
    _frozen.clear()


def _count_step(optimizer: Any, *_: Any) -> None:
    """A fused optimiser writes its parameters without counting a version."""
    stepped = (weight for group in optimizer.param_groups for weight in group["params"])
    torch.autograd.graph.increment_version([weight for weight in stepped if weight in _frozen])


@functools.cache
def _follow_optimizers() -> None:
    register_optimizer_step_post_hook(torch.compiler.disable(_count_step))


def _freeze(weight: torch.Tensor) -> _Frozen:
    _follow_optimizers()
    found: _Frozen | None = _frozen[weight]() if weight in _frozen else None
    if found is None or not found.is_current():
        found = _Frozen(weight)
        _frozen[weight] = weakref.ref(found)
    return found


class _Variant:
    """The model for one set of weights. `live` are the arguments that it still takes."""

    def __init__(self, model: Model, frozen: dict[int, _Frozen], live: list[int]) -> None:
        self.model, self.live = model, live
        self.watchers: list[weakref.ref[Any]] = []
        self._frozen = frozen
        self._stamps = [each.stamp[0] for each in frozen.values()]
        self._copies = [(at, each.copy) for at, each in frozen.items() if each.copy is not None]

    def is_current(self, arguments: Sequence[Any]) -> bool:
        if _stamps([arguments[at] for at in self._frozen]) != self._stamps:
            return False
        return all(torch.equal(arguments[at], copy) for at, copy in self._copies)


class Freezer:
    """Keeps a segment's models: one for each instance of a module, for as long as that lives."""

    def __init__(
        self, count: int, weights: list[int], build: Callable[[Mapping[int, Tensor]], Model]
    ) -> None:
        self._count, self._weights, self._build = count, weights, build
        self._variants: dict[tuple[int, ...], _Variant] = {}
        self._last_buffers: dict[int, weakref.ref[_Frozen]] = {}
        self._changes: Counter[int] = Counter()

    def model_for(self, arguments: Sequence[Any]) -> tuple[Model, list[int]]:
        """The model for the weights as they are now, and the arguments that it still takes."""
        variant = self._variants.get(self._key(arguments))
        if variant is None or not variant.is_current(arguments):
            self._thaw_restless()
            variant = self._make_variant(arguments)
        elif self._changes:
            self._changes.clear()
        return variant.model, variant.live

    def _key(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        return tuple([id(arguments[at]) for at in self._weights])

    def _thaw_restless(self) -> None:
        states = {at: last() for at, last in self._last_buffers.items()}
        self._changes.update(at for at, each in states.items() if not (each and each.is_current()))
        calm = [at for at in self._weights if self._changes[at] < _RESTLESS]
        if calm != self._weights:
            self._weights = calm
            self._variants.clear()

    def _make_variant(self, arguments: Sequence[Any]) -> _Variant:
        # A tensor that was made in inference mode has no version counter.
        frozen = {
            at: _freeze(arguments[at]) for at in self._weights if not arguments[at].is_inference()
        }
        model = self._build({at: each.tensor for at, each in frozen.items()})
        variant = _Variant(model, frozen, [at for at in range(self._count) if at not in frozen])
        key, variants = self._key(arguments), self._variants
        variant.watchers = [
            weakref.ref(arguments[at], lambda _: variants.pop(key, None)) for at in self._weights
        ]
        variants[key] = variant
        self._last_buffers = {
            at: weakref.ref(each) for at, each in frozen.items() if _is_buffer(arguments[at])
        }
        return variant
