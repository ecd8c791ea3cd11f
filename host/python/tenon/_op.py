"""Ops as Python functions."""

from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np

from . import _core, _foreign, _registry
from ._describe import CHOSEN, DECOMPOSED, FALLBACK, INHERITED
from ._dtypes import ONNX_NUMBERS, dtype_name
from ._errors import InvalidArgumentError, UnsupportedError
from ._model import Model
from ._ports import Slots
from ._schema import (
    Attributes,
    Port,
    Schema,
    docstring,
    find_schema,
    parameter_names,
    port_at,
    signature,
)
from ._tensor import Tensor, as_tensor, borrow, is_literal, literal_as, share
from ._value import Value

# An input is a Tensor or None, or a Value while a graph is built.
Arguments = tuple[tuple[Any, ...], Attributes, Slots]

_TYPE_ATTRIBUTES = {
    ("Cast", "to"),
    ("DequantizeLinear", "output_dtype"),
    ("QuantizeLinear", "output_dtype"),
}


@dataclass(frozen=True)
class Candidate:
    """A kernel that could serve a call, and why it does not."""

    backend: str
    plugin: str
    kernel: str
    implementation: str
    reason: str
    chosen: bool
    inherited: bool
    fallback: bool
    decomposed: bool = False  # it is no kernel, but the op's decomposition


def _literal_dtype(port: Port, groups: dict[int, str], value: Any) -> str | None:
    """Python numbers take the type of the tensors that they go with, or one that the port takes."""
    if port.group and port.group in groups:
        return groups[port.group]
    natural = as_tensor(value).dtype
    if port.dtypes is None or natural in port.dtypes:
        return natural
    return next((name for name in ("int64", "float32") if name in port.dtypes), port.dtypes[0])


def _type_number(op: str, dtype: Any) -> Any:
    """Cast and its like take ONNX's number for a type, which few know by heart."""
    if isinstance(dtype, SupportsIndex) and not isinstance(dtype, type):
        return dtype
    name = dtype_name(dtype)
    if name not in ONNX_NUMBERS:
        raise UnsupportedError(f"{op} cannot yield {name}")
    return ONNX_NUMBERS[name]


def is_list_of_arrays(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(
        isinstance(each, Value) or getattr(each, "ndim", 0) for each in value
    )


class _Binder:
    """Turns Python arguments into those of a call, by one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        *names, self.out, self.outputs = parameter_names(schema)
        self.inputs = {names[i]: i for i, port in enumerate(schema.inputs) if not port.variadic}
        self.attributes = dict(zip(names[len(schema.inputs) :], schema.attributes, strict=True))
        self.takes_many = any(port.variadic for port in schema.inputs)
        self.yields_many = any(port.variadic for port in schema.outputs)
        self.fewest = max((i + 1 for i, p in enumerate(schema.inputs) if not p.optional), default=0)
        required = (i + 1 for i, port in enumerate(schema.outputs) if not port.optional)
        self.output_count = max(required, default=min(1, len(schema.outputs)))

    def error(self, text: str) -> TypeError:
        return TypeError(f"{self.schema.name}{signature(self.schema)} {text}")

    def bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Arguments:
        values = list(args)
        # Read as one tensor, the list in Concat([a, b]) would silently gain an axis.
        alone = self.takes_many and len(args) == len(self.schema.inputs)
        if alone and is_list_of_arrays(args[-1]):
            values[-1:] = args[-1]
        attributes = []
        for name, value in keywords.items():
            if name in self.attributes:
                if value is not None:
                    names_type = (self.schema.name, name) in _TYPE_ATTRIBUTES
                    given = _type_number(self.schema.name, value) if names_type else value
                    attributes.append(self.attributes[name]._value(given))
            elif name in self.inputs:
                if self.inputs[name] < len(args):
                    raise self.error(f"got '{name}' twice")
                values += [None] * (self.inputs[name] + 1 - len(values))
                values[self.inputs[name]] = value
            elif name not in (self.out, self.outputs):
                raise self.error(f"has no parameter '{name}'")
        if len(values) < self.fewest:
            raise self.error(f"lacks the input {self.schema.inputs[len(values)].name!r}")
        if len(values) > len(self.schema.inputs) and not self.takes_many:
            raise self.error(f"got {len(values)} inputs")
        inputs = self.convert(values)
        return inputs, tuple(attributes), self.output_slots(inputs, keywords)

    def convert(self, values: list[Any]) -> tuple[Tensor | Value | None, ...]:
        tensors: list[Tensor | Value | None] = [None] * len(values)
        groups: dict[int, str] = {}
        literals = []
        for index, value in enumerate(values):
            port = port_at(self.schema.inputs, index)
            if is_literal(value) and not port.written:
                literals.append((index, port))
            elif isinstance(value, Value):
                tensors[index] = value
                if value._likely_dtype is not None:
                    groups.setdefault(port.group, value._likely_dtype)
            elif value is not None:
                tensors[index] = given = share(value) if port.written else borrow(value)[0]
                # A view's result goes on sharing it, and a kernel may keep what it writes.
                if port.written or (self.schema.view and index == 0):
                    _foreign.pin(value)
                groups.setdefault(port.group, given.dtype)
        # Fractions go first, so that Add(1, 0.5) is no addition of integers.
        if len(literals) > 1:
            literals.sort(key=lambda literal: np.asarray(values[literal[0]]).dtype.kind != "f")
        for index, port in literals:
            value = values[index]
            tensors[index] = given = literal_as(value, _literal_dtype(port, groups, value))
            groups.setdefault(port.group, given.dtype)
        return tuple(tensors)

    def output_slots(self, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Slots:
        out, count = keywords.get(self.out), keywords.get(self.outputs)
        if out is not None:
            given = out if isinstance(out, tuple | list) else [out]
            if count not in (None, len(given)):
                raise self.error(f"got {len(given)} tensors for {count} outputs")
            return tuple(None if each is None else as_tensor(each, copy=False) for each in given)
        if count is None and self.yields_many:
            count = keywords.get("num_outputs")
            if self.schema.name == "Split" and len(inputs) > 1 and isinstance(inputs[1], Tensor):
                count = inputs[1].size
            if count is None:
                raise self.error(f"yields any number of tensors: say how many, as {self.outputs}=N")
        if count is not None and count < 0:
            raise InvalidArgumentError(f"{self.schema.name} cannot yield {count} outputs")
        return (None,) * (self.output_count if count is None else count)

    def unwrap(self, results: tuple[Any, ...]) -> Any:
        if len(results) > 1 or self.yields_many:
            return results
        return results[0] if results else None


class _OfInstance:
    """A property that leaves the class its own value, as `__doc__` must."""

    def __init__(self, describe: Any, of_class: str | None = None) -> None:
        self.describe, self.of_class = describe, of_class

    def __get__(self, instance: "Op | None", owner: type) -> Any:
        return self.of_class if instance is None else self.describe(instance.schema)


class Op(_core.OpBase):
    """An op. It takes its inputs by position or name, and its attributes by name.

    It returns a Tensor, or a tuple if there are several. `outputs=N` asks for optional outputs, and
    `out=` gives the arrays to write into. It follows its plugin through any replacement. Given a
    graph's Value, it adds a node to that graph instead.
    """

    __module__ = "tenon"
    __doc__ = _OfInstance(docstring, __doc__)
    __signature__ = _OfInstance(signature)

    def __init__(self, name: str) -> None:
        self.__name__ = self.__qualname__ = name
        self._binder: _Binder | None = None

    @property
    def schema(self) -> Schema:
        """Its definition, as it is now."""
        return find_schema(self.__name__)

    def explain(self, /, *inputs: Any, **keywords: Any) -> list[Candidate]:
        """Every kernel of the op, in the order in which this call would ask them."""
        candidates = []
        for row in _core.explain(self.__name__, *self._bind(inputs, keywords)[1]):
            flags = row.pop("flags")
            marks = (bool(flags & flag) for flag in (CHOSEN, INHERITED, FALLBACK, DECOMPOSED))
            candidates.append(Candidate(*row.values(), *marks))
        return candidates

    def decomposition(self, /, *inputs: Any, **keywords: Any) -> Model:
        """What this call decomposes into, as a model with an input for each tensor given."""
        return Model(_core.decomposition(self.__name__, *self._bind(inputs, keywords)[1]))

    def _forget(self) -> None:
        self._most = -1
        self._binder = None

    def _learn(self) -> _Binder:
        self._forget()
        self._binder = binder = _Binder(self.schema)
        _learned.add(self)
        if binder.output_count == 1 and not binder.yields_many:
            self._fewest = binder.fewest
            self._most = 2**30 if binder.takes_many else len(binder.schema.inputs)
        return binder

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[_Binder, Arguments]:
        binder = self._binder or self._learn()
        try:
            return binder, binder.bind(args, keywords)
        except TypeError:
            if binder.schema == self.schema:
                raise
        binder = self._learn()  # a running plugin has revised it
        return binder, binder.bind(args, keywords)

    def _call(self, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        binder, arguments = self._bind(args, keywords or {})
        for given in arguments[0]:
            if type(given) is Value:
                return binder.unwrap(given._scope.builder._add_call(binder.schema, "", *arguments))
        return binder.unwrap(_core.call(self.__name__, *arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return op, (self.__name__,)

    def __repr__(self) -> str:
        return f"<tenon.Op {self.__name__}>"


_ops: dict[str, Op] = {}
_learned: set[Op] = set()


def _forget_schemas() -> None:
    for each in list(_learned):
        each._forget()


_registry.caches.append(_forget_schemas)


def op(name: str) -> Op:
    """The op of that name, which need not be a Python name."""
    return _ops.setdefault(name, Op(name))
