"""Guesses the type of a node's output, for the Python numbers that will go with it.

A graph is inferred only when it is planned. A wrong guess is harmless: the number's port is then
found to differ in type from the one that it must match, and the plan is refused.
"""

from collections.abc import Sequence
from typing import Any

from ._dtypes import ONNX_NUMBERS
from ._schema import Schema, port_at

_NAMES = {number: name for name, number in ONNX_NUMBERS.items()}
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual")
_COUNTS = ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size")

# By op and output, where that is not like the main input: a type, or the input that it is like.
_EXCEPTIONS: dict[tuple[str, int], str | int] = {
    **{(op, 0): "bool" for op in _COMPARISONS},
    **{(op, 0): "int64" for op in _COUNTS},
    ("ConstantOfShape", 0): "float32",
    ("DequantizeLinear", 0): 1,
    ("DynamicQuantizeLinear", 0): "uint8",
    ("DynamicQuantizeLinear", 2): "uint8",
    ("MatMulInteger", 0): "int32",
    ("QuantizeLinear", 0): 2,
    ("TopK", 1): "int64",
}


def likely_dtype(
    schema: Schema, output: int, inputs: Sequence[str | None], attributes: dict[bytes, Any]
) -> str | None:
    """`inputs` are the types of the node's inputs, as far as they are known."""
    allowed = port_at(schema.outputs, output).dtypes if schema.outputs else None
    if allowed and len(allowed) == 1:
        return str(allowed[0])
    named = attributes.get(b"to") or attributes.get(b"output_dtype")
    if isinstance(named, int) and named in _NAMES:
        return _NAMES[named]
    if hasattr(attributes.get(b"value"), "dtype"):
        return str(attributes[b"value"].dtype)
    main = next((index for index, port in enumerate(schema.inputs) if port.group), 0)
    like = _EXCEPTIONS.get((schema.name, output), main)
    if isinstance(like, str):
        return like
    return inputs[like] if like < len(inputs) else None
