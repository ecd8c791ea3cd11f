"""Objects of a device's own API, which Python holds as integers or through ctypes."""

import ctypes
import operator
from typing import Any, NamedTuple

from . import _core


class Native(NamedTuple):
    """An event of a kind that its backend documents, or a descriptor, whose kind is "fd"."""

    kind: str
    handle: Any


def address_of(handle: Any) -> int:
    """The number in a handle."""
    if isinstance(handle, ctypes.c_void_p | ctypes._Pointer | ctypes.Array):
        return ctypes.cast(handle, ctypes.c_void_p).value or 0
    try:
        return operator.index(handle)
    except TypeError:
        raise TypeError(f"a handle is an integer or a ctypes pointer, not {handle!r}") from None


def encode_event(event: Native | None) -> tuple[str, int] | None:
    if event is not None and not (isinstance(event, tuple) and len(event) == 2):
        raise TypeError(f"an event is a Native(kind, handle), not {event!r}")
    return None if event is None else (event[0], address_of(event[1]))


def set_native(backend: str, kind: str, handle: Any, *, owner: object = None) -> None:
    """Hands a backend the application's own object, such as a context, before it starts.

    The object must last until the backend's plugin is unloaded. `owner` is kept alive for good.
    """
    _core.set_native(backend, (kind, address_of(handle)), (handle, owner))


def get_native(backend: str, kind: str) -> int:
    """The object of that kind that a backend uses, until its plugin goes. Starts the backend."""
    return _core.get_native(backend, kind)


def get_table(backend: str, name: str, version: int = 1) -> int:
    """The address of one of a backend's own tables, until its plugin goes. Starts the backend."""
    return _core.get_table(backend, name, version)


def bind_stream(backend: str, kind: str, handle: Any, *, owner: object = None) -> None:
    """Queues this thread's work for a device on the application's own queue from now on.

    The queue must last until the backend's plugin is unloaded. `owner` is kept alive for good.
    """
    _core.bind_stream(backend, (kind, address_of(handle)), (handle, owner))
