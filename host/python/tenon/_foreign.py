"""What other libraries' arrays mean beyond the memory that they offer."""

import ctypes
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._errors import InvalidArgumentError, SharingError, UnsupportedError

if TYPE_CHECKING:
    from ._tensor import Tensor

CPU = (1, 0)  # as DLPack names it


def speaks_dlpack(source: Any) -> bool:
    """Whether that is the way to its memory. NumPy's buffers are quicker, and say more."""
    return hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray)


def _is_torch(source: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(source, getattr(torch, "Tensor", ()))


def _is_masked(source: Any) -> bool:
    if isinstance(source, list | tuple):
        # A list of numbers is not searched: NumPy itself makes NaN of a masked one.
        return len(source) > 0 and not np.isscalar(source[0]) and any(map(_is_masked, source))
    return hasattr(source, "_mask") and bool(np.ma.is_masked(source))


def refuse_masks(source: Any) -> None:
    if _is_masked(source):
        raise InvalidArgumentError("a tensor has no mask: pass the array's filled() values")


def _capsule_of(source: Any, **request: Any) -> Any:
    try:
        return source.__dlpack__(max_version=(1, 0), **request)
    except TypeError:  # a producer from before DLPack 1.0
        return source.__dlpack__()


def _refuse_short_storage(source: Any) -> None:
    """PyTorch lets a storage shrink beneath a tensor, and a failed resize keeps the new shape."""
    if source.layout != sys.modules["torch"].strided or source.numel() == 0:
        return
    steps = zip(source.shape, source.stride(), strict=True)
    last = source.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    needed, present = (last + 1) * source.element_size(), source.untyped_storage().nbytes()
    if needed > present:
        raise InvalidArgumentError(
            f"the PyTorch tensor reaches over {needed} bytes, but its storage has {present}"
        )


def _import(capsule: Any) -> tuple["Tensor", bool]:
    try:
        return _core.from_capsule(capsule)
    except UnsupportedError as error:
        raise SharingError(str(error)) from None


def take_dlpack(source: Any, *, may_copy: bool, fetch: bool = False) -> tuple["Tensor", bool]:
    """A tensor of a producer or a capsule, and whether the producer made a copy for it."""
    if not hasattr(source, "__dlpack__"):
        return _import(source)
    refuse_masks(source)
    if _is_torch(source) and not source.requires_grad:
        _refuse_short_storage(source)
        if source.is_neg():  # DLPack would lose the sign that PyTorch has yet to apply
            if not may_copy:
                raise SharingError("a lazily negated tensor cannot be shared; resolve_neg() it")
            return _import(_capsule_of(source.resolve_neg()))[0], True
        source = source.detach()  # which keeps the storage, if the original is given another
    request: dict[str, Any] = {"dl_device": CPU} if fetch else {}
    try:
        result, copied = _import(_capsule_of(source, **request))
    except InvalidArgumentError:  # its elements are not aligned
        if not may_copy:
            raise
        return _import(_capsule_of(source, copy=True, **request))[0], True
    if copied and not may_copy:
        raise SharingError("the producer can only hand over a copy")
    return result, copied


def write_back(target: Any, values: "Tensor") -> None:
    """Gives an argument that had to be copied what was written to the copy."""
    if isinstance(target, list):
        target[:] = values.tolist()
    elif _is_torch(target):
        target.copy_(sys.modules["torch"].from_dlpack(values))
    elif not isinstance(target, int | float | tuple | range | np.generic):  # those are mere values
        target[...] = values.numpy()


def pin(source: Any) -> None:
    """Keeps memory where it is, for a tensor that outlives the call in hand.

    PyTorch frees a tensor's memory as it resizes it or moves it to shared memory, whoever else uses
    it. So the storage's memory passes to another owner, which lives as long as the storage does.
    """
    if not _is_torch(source) or not (storage := source.untyped_storage()).resizable():
        return
    torch = sys.modules["torch"]
    if not hasattr(storage, "_swap_data_ptr_") or storage.nbytes() == 0 or storage.is_shared():
        # The next best thing: PyTorch refuses to resize memory that NumPy has seen.
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
        return
    memory: Any = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    memory.owner = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
    storage._swap_data_ptr_(memory.owner)
    vars(storage).setdefault("_tenon_owners", []).append(memory.owner)
