"""Element types: their names, ONNX's numbers for them, and the values of those that NumPy lacks."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

ONNX_NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "uint4x2": 21,
    "int4x2": 22,
    "float8_e8m0fnu": 24,
}

# The bits of the fraction, the exponent's bias, and the codes that stand for NaN.
_FLOAT8 = {
    "float8_e4m3fn": (3, 7, [0x7F, 0xFF]),
    "float8_e4m3fnuz": (3, 8, [0x80]),
    "float8_e5m2": (2, 15, [0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF]),
    "float8_e5m2fnuz": (2, 16, [0x80]),
    "float8_e8m0fnu": (0, 127, [0xFF]),
}
PAIRS = ("int4x2", "uint4x2")
NARROW = frozenset([*_FLOAT8, *PAIRS])


def numpy_has(dtype: str) -> bool:
    return dtype != "bfloat16" and dtype not in NARROW and not dtype.startswith("dlpack_")


def dtype_name(dtype: Any) -> str:
    """Tenon's name for a type that is given by name, or as NumPy's or PyTorch's."""
    text = str(dtype).removeprefix("torch.")
    if text != str(dtype) or not numpy_has(text):
        return text
    return str(np.dtype(dtype).name)


@functools.cache
def _float8_values(dtype: str) -> NDArray[np.float32]:
    """The value of each code."""
    bits, bias, nans = _FLOAT8[dtype]
    codes = np.arange(256)
    if bits == 0:  # an exponent alone, with no sign
        values = 2.0 ** (codes - bias)
    else:
        exponent, fraction = (codes & 0x7F) >> bits, codes % 2**bits / 2**bits
        values = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
        if dtype == "float8_e5m2":
            values[exponent == 31] = np.inf
        values[0x80:] *= -1
    values[nans] = np.nan
    return values.astype(np.float32)


def decode(dtype: str, shape: tuple[int, ...], data: bytes) -> NDArray[Any]:
    """Dense values as an array that holds each exactly. Pairs get a last axis of their own."""
    if dtype == "bfloat16":
        bits = np.frombuffer(data, np.uint16).astype(np.uint32) << 16
        return bits.view(np.float32).reshape(shape)
    if dtype in _FLOAT8:
        return _float8_values(dtype)[np.frombuffer(data, np.uint8)].reshape(shape)
    if dtype in PAIRS:
        packed = np.frombuffer(data, np.int8 if dtype == "int4x2" else np.uint8)
        return np.stack([packed << 4 >> 4, packed >> 4], axis=-1).reshape(*shape, 2)
    return np.frombuffer(data, dtype).reshape(shape)
