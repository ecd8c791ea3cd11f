"""Tensors, and their exchange with other libraries."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _foreign
from ._dtypes import NARROW, PAIRS, decode, dtype_name, numpy_has
from ._errors import InvalidArgumentError, SharingError, UnsupportedError
from ._foreign import CPU

_FROZEN, _READ_ONLY, _IMPORTED = 1, 2, 4
_COPY, _NO_COPY, _NO_WAIT = 1, 2, 4  # the TN_DLPACK flags of tenon/interop.h


class Tensor(_core.TensorBase):
    """A view of memory that any backend can use. `tensor` and `as_tensor` make one.

    `numpy.asarray(t)` and `torch.from_dlpack(t)` share its memory, and keep that alive.
    """

    __slots__ = ()
    __module__ = "tenon"

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def frozen(self) -> bool:
        """Whether `freeze` was called on it, or has made its storage constant."""
        return bool(self._state()[0] & _FROZEN)

    @property
    def readonly(self) -> bool:
        """Whether it is frozen, or over read-only memory."""
        return bool(self._state()[0] & (_FROZEN | _READ_ONLY))

    @property
    def storage(self) -> int:
        """The number of its storage, as in tracker events. Views share it."""
        return self._state()[1]

    @property
    def space(self) -> str:
        """Where its values are: "host" if they are there, or else a device such as "acme:0"."""
        return self._state()[2]

    def numpy(self) -> NDArray[Any]:
        """An array over the same memory."""
        if not numpy_has(self.dtype):
            raise UnsupportedError(f"NumPy has no {self.dtype}: Cast it, or use torch.from_dlpack")
        return np.asarray(self._buffer())

    def tolist(self) -> Any:
        """The values, as nested lists. An element of a 4-bit type is a list of two."""
        return _read(self).tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return _read(self).item()

    def on_device(self, backend: str | None = None) -> "DeviceView":
        """The tensor for a DLPack consumer that takes it on a device: `from_dlpack(t.on_device())`.

        That is the backend's device, or by default its `space`. It is host memory if DLPack has no
        type for that device.
        """
        return DeviceView(self, backend or self.space)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else _converted(self.numpy(), dtype, copy)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends out the values in host memory, having waited for any device, or on `dl_device`.

        NumPy names no device, and takes only the host's memory, so that has to be the default.
        """
        if dl_device is not None and tuple(dl_device) != CPU:
            view = _view_on(self, dl_device)
            return view.__dlpack__(stream=stream, max_version=max_version, copy=copy)
        if stream not in (None, -1):
            raise SharingError("a tensor is exported in host memory, which has no streams")
        versioned = max_version is not None and max_version[0] >= 1
        if copy:
            return _copy(self)._dlpack(versioned, True)
        # PyTorch writes to memory that is marked read-only, and cannot take a negative stride.
        if self.readonly and (copy is False or not versioned):
            raise SharingError("a read-only tensor is exported only as a copy; or use numpy()")
        if self.readonly or (copy is None and min(self.strides, default=0) < 0):
            # Read-only, where that can be said, since a write would not reach this tensor.
            twin = _copy(self)
            return (twin.freeze() if versioned else twin)._dlpack(versioned, True)
        return self._dlpack(versioned, False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(_read(self))

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.dtype, self.shape, self.tobytes(), self.frozen)

    def __sizeof__(self) -> int:
        # Dask decides by this what to move and what to spill.
        return super().__sizeof__() + self.nbytes

    def __repr__(self) -> str:
        # Reading a device's values would wait for it, and count as a transfer.
        space = self.space
        shown = space == "host" and not self.dtype.startswith("dlpack_")
        parts = [_format_values(self)] if shown else []
        if (
            not shown
            or self.dtype in PAIRS
            or not 0 < self.size <= np.get_printoptions()["threshold"]
        ):
            parts.append(f"shape={self.shape}")
        parts.append(f"dtype={self.dtype}")
        if space != "host":
            parts.append(f"space={space!r}")
        if self.readonly:
            parts.append("frozen=True" if self.frozen else "readonly=True")
        return f"Tensor({', '.join(parts)})"


class DeviceView:
    """A tensor as DLPack sees it on one device, from `Tensor.on_device`."""

    __slots__ = ("_device", "_space", "_tensor")
    __module__ = "tenon"

    def __init__(self, source: Tensor, space: str) -> None:
        self._tensor, self._space = source, space
        self._device = CPU if space == "host" else _core.dlpack_device(space)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends out the device's memory. It waits for the work on it, unless `stream` is -1."""
        source = self._tensor
        wanted = self._device if dl_device is None else tuple(dl_device)
        if wanted == CPU or wanted != self._device:
            if copy is False and self._device != CPU:
                raise SharingError(f"the tensor cannot leave {self._space} without a copy")
            return source.__dlpack__(
                stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
            )
        # As on the host, no consumer is trusted with read-only memory or a negative stride.
        if source.readonly and copy is False:
            raise SharingError("a read-only tensor is exported only as a copy")
        flags = _NO_WAIT if stream == -1 else 0
        if copy is False:
            flags |= _NO_COPY
        elif copy or source.readonly or min(source.strides, default=0) < 0:
            flags |= _COPY
        versioned = max_version is not None and max_version[0] >= 1
        try:
            return source._dlpack_on_device(versioned, self._space, flags)
        except UnsupportedError as error:
            raise SharingError(str(error)) from None

    def __repr__(self) -> str:
        return f"<tenon.DeviceView of {self._tensor!r} as DLPack's device {self._device}>"


def _view_on(source: Tensor, device: tuple[int, int]) -> DeviceView:
    """The tensor on DLPack's device, which must be its own or the current backend's."""
    view = source.on_device()
    if view.__dlpack_device__() != tuple(device):
        view = source.on_device(_core.describe_context()[0])
    if view.__dlpack_device__() != tuple(device):
        raise SharingError(
            f"DLPack's device {tuple(device)} is neither the tensor's nor the current backend's; "
            "ask for host memory, or name the backend in on_device()"
        )
    return view


def _format_values(source: Tensor) -> str:
    """The values as NumPy prints them. Of a large tensor, it reads only those that are shown."""
    options = np.get_printoptions()
    count = source.size * (2 if source.dtype in PAIRS else 1)
    if count <= max(options["threshold"], 0) or not source.shape:
        return np.array2string(_read(source), separator=", ", prefix="Tensor(")
    # A long axis keeps its two ends, and between them one entry for NumPy to replace with dots.
    edge = options["edgeitems"]
    kept = [
        [*range(edge), size - 1, *range(size - edge, size)] if size > 2 * edge else [*range(size)]
        for size in source.shape
    ]
    positions = np.asarray(np.ravel_multi_index(np.ix_(*kept), source.shape), np.int64)
    values = decode(source.dtype, positions.shape, source._take(positions.tobytes()))
    return np.array2string(values, separator=", ", prefix="Tensor(", threshold=0)


def _converted(array: NDArray[Any], dtype: Any, copy: bool | None) -> NDArray[Any]:
    result = np.asarray(array, dtype)
    if copy is False and result is not array:
        raise ValueError(f"{array.dtype} cannot become {result.dtype} without a copy")
    return result


def _read(source: Tensor) -> NDArray[Any]:
    """A copy of the values, widened if NumPy lacks their type. Unlike sharing, it is no write."""
    if source.dtype.startswith("dlpack_"):
        raise UnsupportedError(f"NumPy has no {source.dtype}")
    return decode(source.dtype, source.shape, source.tobytes())


def _copy(source: Tensor) -> Tensor:
    return _core.create(source.dtype, source.shape, source.tobytes())


def _rebuild(dtype: str, shape: tuple[int, ...], data: bytes, frozen: bool) -> Tensor:
    result = _core.create(dtype, shape, data)
    return result.freeze() if frozen else result


def from_bytes(data: Any, dtype: Any, shape: Iterable[int]) -> Tensor:
    """A new tensor with a copy of dense values as they lie in memory, as `tobytes` gives them."""
    return _core.create(dtype_name(dtype), tuple(map(operator.index, shape)), data)


def is_constant(value: object) -> bool:
    """Whether it is a tensor whose values nothing can change."""
    return isinstance(value, Tensor) and value._state()[0] & (_FROZEN | _IMPORTED) == _FROZEN


def _from_narrow(values: Any, dtype: str) -> Tensor:
    """How to round and saturate is for Cast to say, so only an array of that very type will do."""
    array = np.asarray(values)
    if array.dtype.name != dtype:
        raise UnsupportedError(f"{array.dtype} becomes {dtype} only by Cast; or use from_bytes")
    return _core.create(dtype, array.shape, array.tobytes())


def _from_values(values: Any, dtype: str | None) -> Tensor:
    _foreign.refuse_masks(values)
    if dtype in NARROW:
        return _from_narrow(values, dtype)
    array = np.asarray(values, np.float32 if dtype == "bfloat16" else dtype)
    if array.dtype.kind not in "biuf" and numpy_has(array.dtype.name):
        raise UnsupportedError(f"a tensor cannot hold elements of the type {array.dtype}")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if dtype != "bfloat16":
        return _core.create(array.dtype.name, array.shape, array.tobytes())
    bits = array.reshape(-1).view(np.uint32)
    nearest = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16  # ties go to even
    rounded = np.where(np.isnan(array.reshape(-1)), 0x7FC0, nearest).astype(np.uint16)
    return _core.create(dtype, array.shape, rounded.tobytes())


def from_dlpack(source: Any, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of an object with `__dlpack__`, or of a capsule.

    It copies only what cannot be shared. With `copy=False` it raises rather than copy, and with
    `copy=True` it always copies. `device="cpu"` has the producer bring a device's memory over.
    """
    if device not in (None, "cpu"):
        raise SharingError(f"a tensor is imported in host memory, not on {device!r}")
    if isinstance(source, Tensor):
        return _copy(source) if copy else source
    result, copied = _foreign.take_dlpack(source, may_copy=copy is not False, fetch=bool(device))
    if copy and not copied:
        return _copy(result)
    if not copied:
        _foreign.pin(source)
    return result


def share(source: Any) -> Tensor:
    """A tensor over the memory of a buffer or a DLPack object, for one call. It never copies."""
    return _share(source, may_copy=False)[0]


def _share(source: Any, *, may_copy: bool) -> tuple[Tensor, bool]:
    """The tensor, and whether its producer made a copy for it."""
    if isinstance(source, Tensor):
        return source, False
    if _foreign.speaks_dlpack(source):
        return _foreign.take_dlpack(source, may_copy=may_copy)
    _foreign.refuse_masks(source)
    return _core.from_buffer(source), False


def borrow(data: Any, dtype: str | None = None) -> tuple[Tensor, bool]:
    """A tensor of `data` for one call, and whether it is a copy. Only a copy gets `dtype`."""
    if _foreign.speaks_dlpack(data):
        return _share(data, may_copy=True)  # its refusal is the one to show: it needs gradients
    try:
        return _share(data, may_copy=True)
    except (TypeError, ValueError, BufferError, UnsupportedError):
        return _from_values(data, dtype), True


def as_tensor(data: Any, dtype: Any = None, *, copy: bool | None = None) -> Tensor:
    """A tensor over `data`'s own memory where that can be, and otherwise a copy.

    With `copy=False` it raises rather than copy, and with `copy=True` it always copies.
    """
    name = None if dtype is None else dtype_name(dtype)
    result, copied = (share(data), False) if copy is False else borrow(data, name)
    if name not in (None, result.dtype):
        if copy is False:
            raise InvalidArgumentError(f"{result.dtype} cannot become {name} without a copy")
        if result.dtype in PAIRS:
            raise UnsupportedError(f"{result.dtype} becomes {name} only by Cast")
        return _from_values(_read(result), name)
    if copy and not copied:
        return _copy(result)
    if not copied:
        _foreign.pin(data)
    return result


def tensor(data: Any, dtype: Any = None) -> Tensor:
    """A new dense tensor with a copy of `data`: an array, a tensor, a number or nested lists."""
    return as_tensor(data, dtype, copy=True)


def is_literal(value: object) -> bool:
    """Whether it is Python's own numbers, which have no element type."""
    return isinstance(value, int | float | list | tuple | range) and not isinstance(
        value, np.generic
    )


def literal_as(value: Any, dtype: str | None) -> Tensor:
    """Python numbers as a tensor of that type. One that it cannot hold is an error."""
    _foreign.refuse_masks(value)
    array = np.asarray(value)
    is_convertible = dtype not in NARROW and not str(dtype).startswith("dlpack_")
    if dtype and array.size and is_convertible and not _fits(array, dtype):
        raise InvalidArgumentError(f"{dtype} cannot hold {np.array2string(array)}")
    return _from_values(array, dtype)


def _fits(array: NDArray[Any], dtype: str) -> bool:
    """A float may be rounded, but not to infinity. Any other type must hold the very number."""
    try:
        with np.errstate(invalid="ignore", over="raise", under="ignore"):
            cast = array.astype(np.float32 if dtype == "bfloat16" else dtype)
    except (FloatingPointError, OverflowError):
        return False
    return cast.dtype.kind == "f" or np.array_equal(array, cast)
