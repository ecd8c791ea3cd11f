"""Buffers and images of a device's own API, as tensors and back."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from . import _core
from ._dtypes import dtype_name
from ._errors import InvalidArgumentError
from ._native import Native, address_of, encode_event
from ._tensor import Tensor

_LAYOUTS = ("dense", "pitched", "packed")
_READ_ONLY, _FROZEN, _REPORTS_WRITES, _ADOPT = 1, 2, 4, 8  # the flags of tenon/interop.h


def _count(name: str, value: int, bits: int = 64) -> int:
    if not 0 <= operator.index(value) < 2**bits:
        raise InvalidArgumentError(f"'{name}' cannot be {value}")
    return operator.index(value)


def _sizes(sizes: Iterable[int] | None) -> tuple[int, ...] | None:
    return None if sizes is None else tuple(map(operator.index, sizes))


@dataclass(frozen=True)
class Memory:
    """A buffer or an image, as another API knows it."""

    kind: str  # "host", or one that `formats` lists
    handle: Any  # an integer or a ctypes pointer
    nbytes: int = 0  # of a buffer: its whole size
    offset: int = 0  # bytes from its start to the tensor's first element
    row_pitch: int = 0  # bytes from one row to the next; 0 if rows are adjacent
    format: str | None = None  # of an image, which counts as height x width x channels elements
    width: int = 0
    height: int = 0

    def _encode(self) -> tuple[Any, ...]:
        extent = (_count(name, getattr(self, name)) for name in ("nbytes", "offset", "row_pitch"))
        area = _count("width", self.width), _count("height", self.height)
        return self.kind, address_of(self.handle), *extent, self.format, *area


@dataclass(frozen=True)
class Format:
    """One kind of memory that a backend can import."""

    kind: str
    format: str | None  # of an image
    dtype: str | None  # None takes all
    channels: int  # of an image
    alignment: int  # in bytes, of the offset and the row pitch; 0 for the element's size


def import_formats(backend: str | None = None) -> list[Format]:
    """What a backend can import. Host memory is always among them. Starts the backend."""
    rows = _core.query("formats", backend)
    return [Format(**{**row, "format": row["format"] or None}) for row in rows]


def import_memory(
    memory: Memory,
    dtype: Any,
    shape: Iterable[int],
    *,
    backend: str | None = None,
    strides: Iterable[int] | None = None,
    physical_shape: Iterable[int] | None = None,
    row_rank: int = 1,
    ready: Native | None = None,
    readonly: bool = False,
    frozen: bool = False,
    reports_writes: bool = False,
    adopt: bool = False,
    owner: object = None,
    release: Callable[[], object] | None = None,
) -> Tensor:
    """A tensor over memory that `backend`'s device knows, or over host memory. It copies nothing.

    The layout is dense, or given by `strides` in elements, by the `physical_shape` of an array
    whose corner the tensor is, or by the memory's row pitch, with `row_rank` axes to a row. Its
    first use waits for `ready`. When Tenon and its queued work are done with the memory, `release`
    is called and `owner` is let go. After a failure `release` is never called.
    """
    if not isinstance(memory, Memory):
        raise TypeError(f"'memory' is a tenon.Memory, not {memory!r}; for an array, use as_tensor")
    if release is not None and not callable(release):
        raise TypeError(f"'release' must be callable, and {release!r} is not")

    def give_back(kept: object = (memory, ready, owner)) -> None:
        if release is not None:
            release()

    wishes = {_READ_ONLY: readonly, _FROZEN: frozen, _REPORTS_WRITES: reports_writes, _ADOPT: adopt}
    return _core.import_memory(
        backend,
        memory._encode(),
        dtype_name(dtype),
        tuple(map(operator.index, shape)),
        _sizes(strides),
        _sizes(physical_shape),
        _count("row_rank", row_rank, 32),
        encode_event(ready),
        sum(flag for flag, wished in wishes.items() if wished),
        give_back,
    )


def mark_written(tensor: Tensor, ready: Native | None = None) -> None:
    """Says that the owner has refilled imported memory, or will have when `ready` completes."""
    _core.mark_written(_require_tensor(tensor), encode_event(ready))


def to_host(*tensors: Tensor) -> None:
    """Brings them all from their devices with one wait, where reading each would wait for each."""
    _core.to_host(*map(_require_tensor, tensors))


def _require_tensor(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"this takes a tenon.Tensor, not {type(tensor).__name__}: use as_tensor")
    return tensor


class Export:
    """A loan of a tensor's memory. Its handles last until `release`, or the end of a `with`."""

    __module__ = "tenon"
    memory: Memory
    layout: str  # "dense", "pitched", or for an image "packed"
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    ready: Native | None  # to wait for before the memory is used

    def __init__(self, tensor: Tensor, backend: str | None, write: bool) -> None:
        self._loan, (memory, layout, strides, ready) = _core.export_memory(tensor, backend, write)
        self.memory, self.layout = Memory(*memory), _LAYOUTS[layout]
        self.dtype, self.shape, self.strides = tensor.dtype, tensor.shape, strides
        self.ready = None if ready is None else Native(*ready)

    def release(self, done: Native | None = None) -> None:
        """Ends the loan, unless it has ended. `done` completes when the borrower's work has."""
        self._loan.end(encode_event(done))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def export_memory(tensor: Tensor, backend: str | None = None, *, write: bool = False) -> Export:
    """Lends out a tensor's memory on a backend, or on the host, moving it there if need be."""
    return Export(_require_tensor(tensor), backend, write)
