"""Hands PyTorch's tensors to Tenon for one call, and takes results back."""

import ctypes
import functools

import torch
from torch._C import _to_dlpack

from .._core import create, from_capsule
from .._dtypes import dtype_name
from .._tensor import Tensor

_dtype_name = functools.cache(dtype_name)


def lend(given: torch.Tensor) -> Tensor:
    """A model has hundreds of weights to lend in each run, so `__dlpack__` is too slow."""
    given = given.resolve_neg()
    if given.data_ptr() % given.itemsize == 0:
        return from_capsule(_to_dlpack(given))[0]
    # Weights that are mapped from a file may not be aligned. A copy by PyTorch would fault its
    # pages in anew, and leave its threads spinning on the cores that the run needs.
    dense = given.contiguous()
    data = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
    return create(_dtype_name(dense.dtype), dense.shape, data)


def adopt(result: Tensor) -> torch.Tensor:
    """A dense copy in PyTorch's own memory, which can be resized and shared like any other."""
    shared = torch.from_dlpack(result.__dlpack__(max_version=(1, 0), dl_device=(1, 0)))
    return shared.clone(memory_format=torch.contiguous_format)
