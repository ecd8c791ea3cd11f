"""What the package caches about the registry, and the handle of a thing added to it."""

from collections.abc import Callable
from typing import Self

from . import _core

caches: list[Callable[[], None]] = []  # each empties one


def changed() -> None:
    """Follows every change that may have added, removed or redefined an op."""
    for empty in caches:
        empty()


class Registration:
    """A kernel, an op or a hook. It stays until `remove`, or the end of a `with` block."""

    def __init__(self, number: int) -> None:
        self._numbers = [number]
        changed()

    def remove(self) -> None:
        """Removes it, once the calls in flight have ended. A second time does nothing."""
        try:
            number = self._numbers.pop()
        except IndexError:
            return
        try:
            _core.unregister(number)
        except BaseException:
            self._numbers.append(number)
            raise
        changed()

    def __getstate__(self) -> dict[str, object]:
        # In another process the number would name something else, so a copy removes nothing.
        return {**vars(self), "_numbers": []}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
