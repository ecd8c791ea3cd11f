"""What other libraries' arrays mean beyond the memory that they offer."""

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

    PyTorch frees a tensor's memory as it resizes it, whoever else uses it. It refuses to once NumPy
    has seen that memory.
    """
    if _is_torch(source) and (storage := source.untyped_storage()).resizable():
        torch = sys.modules["torch"]
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
