"""Hands PyTorch's tensors to Tenon for one call, and takes results back."""

import ctypes
from typing import Any

import torch
from torch._C import _to_dlpack
from torch.utils.weak import WeakIdKeyDictionary

from .._core import call, from_buffer, from_capsule
from .._tensor import Tensor

_aligned_copies: Any = WeakIdKeyDictionary()  # by storage


def _bytes_of(dense: torch.Tensor) -> Tensor:
    return from_buffer((ctypes.c_ubyte * dense.nbytes).from_address(dense.data_ptr()))


def _aligned(given: torch.Tensor) -> torch.Tensor:
    """A copy of a tensor that is not aligned, as weights that are mapped from a file may be.

    Its memory is kept for the next run, which would otherwise fault it in anew. Tenon's threads
    fill it, since PyTorch's would go on spinning on the cores that the run needs.
    """
    storage, dense = given.untyped_storage(), given.contiguous()
    layout = given.data_ptr(), given.shape, given.stride(), given.dtype
    last_layout, copy = _aligned_copies.get(storage, (None, None))
    if layout != last_layout:
        copy = torch.empty_like(dense)
        _aligned_copies[storage] = layout, copy
    call("Identity", (_bytes_of(dense),), (), (_bytes_of(copy),))
    return copy


def lend(given: torch.Tensor) -> Tensor:
    """A model has hundreds of weights to lend in each run, so `__dlpack__` is too slow."""
    given = given.resolve_neg()
    return from_capsule(
        _to_dlpack(_aligned(given) if given.data_ptr() % given.itemsize else given)
    )[0]


def adopt(result: Tensor) -> torch.Tensor:
    """A dense copy in PyTorch's own memory, which can be resized and shared like any other."""
    shared = torch.from_dlpack(result.__dlpack__(max_version=(1, 0), dl_device=(1, 0)))
    return shared.clone(memory_format=torch.contiguous_format)
