"""Tensors, and their exchange with other libraries."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidArgumentError, UnsupportedError

_CPU = (1, 0)  # as DLPack names it
_FROZEN, _READ_ONLY = 1, 2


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
        """Whether `freeze` has made it constant."""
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
        if not _numpy_has(self.dtype):
            raise UnsupportedError(f"NumPy has no {self.dtype}: Cast it, or use torch.from_dlpack")
        return np.asarray(memoryview(self))

    def tolist(self) -> Any:
        """The values, as nested lists."""
        return _read(self).tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return _read(self).item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        # NumPy comes here when the buffer protocol has failed, and so learns why.
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends out the values in host memory, having waited for any device."""
        if stream not in (None, -1) or (dl_device is not None and tuple(dl_device) != _CPU):
            raise BufferError("a tensor is exported in host memory, which has no streams")
        source = _copy(self) if copy else self
        try:
            return source._dlpack(max_version is not None and max_version[0] >= 1)
        except UnsupportedError as error:
            raise BufferError(str(error)) from None

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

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

    def __repr__(self) -> str:
        # Reading a device's values would wait for it, and count as a transfer.
        space = self.space
        shown = space == "host" and (self.dtype == "bfloat16" or _numpy_has(self.dtype))
        parts = [np.array2string(_read(self), separator=", ", prefix="Tensor(")] if shown else []
        if not shown or not 0 < self.size <= np.get_printoptions()["threshold"]:
            parts.append(f"shape={self.shape}")
        parts.append(f"dtype={self.dtype}")
        if space != "host":
            parts.append(f"space={space!r}")
        if self.readonly:
            parts.append("frozen=True" if self.frozen else "readonly=True")
        return f"Tensor({', '.join(parts)})"


def _numpy_has(dtype: str) -> bool:
    return dtype != "bfloat16" and not dtype.startswith("dlpack_")


def _read(source: Tensor) -> NDArray[Any]:
    """A copy of the values, with bfloat16 widened. Unlike sharing, this is never a write."""
    if source.dtype == "bfloat16":
        bits = np.frombuffer(source.tobytes(), np.uint16).astype(np.uint32) << 16
        return bits.view(np.float32).reshape(source.shape)
    if not _numpy_has(source.dtype):
        raise UnsupportedError(f"NumPy has no {source.dtype}")
    return np.frombuffer(source.tobytes(), source.dtype).reshape(source.shape)


def _copy(source: Tensor) -> Tensor:
    return _core.create(source.dtype, source.shape, source.tobytes())


def _rebuild(dtype: str, shape: tuple[int, ...], data: bytes, frozen: bool) -> Tensor:
    result = _core.create(dtype, shape, data)
    return result.freeze() if frozen else result


def dtype_name(dtype: Any) -> str:
    """Tenon's name for a type that is given by name, or as NumPy's or PyTorch's."""
    text = str(dtype).removeprefix("torch.")
    if text != str(dtype) or not _numpy_has(text):
        return text
    return str(np.dtype(dtype).name)


def _from_values(values: Any, dtype: str | None) -> Tensor:
    array = np.asarray(values, np.float32 if dtype == "bfloat16" else dtype)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise UnsupportedError(f"a tensor cannot hold elements of the type {array.dtype}")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if dtype != "bfloat16":
        return _core.create(array.dtype.name, array.shape, array.tobytes())
    bits = array.reshape(-1).view(np.uint32)
    nearest = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16  # ties go to even
    rounded = np.where(np.isnan(array.reshape(-1)), 0x7FC0, nearest).astype(np.uint16)
    return _core.create(dtype, array.shape, rounded.tobytes())


def from_dlpack(source: Any) -> Tensor:
    """A tensor over the memory of an object with `__dlpack__`, or of a capsule. It never copies."""
    if not hasattr(source, "__dlpack__"):
        return _core.from_capsule(source)
    try:
        capsule = source.__dlpack__(max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        capsule = source.__dlpack__()
    return _core.from_capsule(capsule)


def share(source: Any) -> Tensor:
    """A tensor over the memory of a buffer or a DLPack object. It never copies."""
    if isinstance(source, Tensor):
        return source
    if not isinstance(source, np.ndarray) and hasattr(source, "__dlpack__"):
        return from_dlpack(source)
    return _core.from_buffer(source)


def _try_sharing(source: Any) -> Tensor | None:
    if hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray):
        return share(source)  # its refusal is the one to show: it needs gradients, say
    try:
        return share(source)
    except (TypeError, ValueError, BufferError, UnsupportedError):
        return None


def as_tensor(data: Any, dtype: Any = None, *, copy: bool | None = None) -> Tensor:
    """A tensor over `data`'s own memory where that can be, and otherwise a copy.

    With `copy=False` it raises rather than copy, and with `copy=True` it always copies.
    """
    name = None if dtype is None else dtype_name(dtype)
    shared = share(data) if copy is False else _try_sharing(data)
    if shared is not None and name in (None, shared.dtype):
        return _copy(shared) if copy else shared
    if shared is not None and copy is False:
        raise InvalidArgumentError(f"{shared.dtype} cannot become {name} without a copy")
    return _from_values(data if shared is None else _read(shared), name)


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
    array = np.asarray(value)
    if dtype and array.size and not dtype.startswith("dlpack_") and not _fits(array, dtype):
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
