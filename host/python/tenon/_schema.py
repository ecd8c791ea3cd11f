"""Op schemas, and the signature and the docstring that follow from one."""

import inspect
import keyword
import numbers
import operator
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from . import _core
from ._dtypes import dtype_name
from ._tensor import tensor
from ._text import plain

AttributeType = Literal["int", "float", "string", "ints", "floats", "tensor", "strings"]
Attributes = tuple[tuple[bytes, int, Any], ...]  # of a call, as the extension takes them


def to_bytes(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogateescape")


def _join_strings(texts: Iterable[str]) -> bytes:
    if isinstance(texts, str):
        raise TypeError  # it would be read as a list of its characters
    encoded = [to_bytes(text) for text in texts]
    if any(b"\0" in text for text in encoded):
        raise ValueError("a string in an attribute cannot have a null character")
    return b"".join(text + b"\0" for text in encoded)


# In the order of their numbers, or of their bits, in tenon/abi/view.h and op.h.
_ATTRIBUTE_TYPES: dict[AttributeType, Callable[[Any], Any]] = {
    "int": operator.index,
    "float": lambda value: value.__float__(),
    "string": to_bytes,
    "ints": lambda values: tuple(map(operator.index, values)),
    "floats": lambda values: tuple(value.__float__() for value in values),
    "tensor": tensor,
    "strings": _join_strings,
}
_PORT_FLAGS = ("optional", "variadic", "written", "shape_only", "read_by_infer")
_REQUIRED, _NO_DEFAULT = 1 << 8, 1 << 9
IMPURE, _VIEW, DYNAMIC = 1, 2, 4
_CORE, _DECOMPOSES = 2, 1  # a trait of the schema, and a flag of tenon/query.h


@dataclass(frozen=True)
class Port:
    """An input or an output of an op."""

    name: str
    dtypes: tuple[Any, ...] | None = None  # None allows all
    group: int = 0  # inputs of one nonzero group have the same type
    optional: bool = False
    variadic: bool = False
    written: bool = False  # updated in place
    shape_only: bool = False
    read_by_infer: bool = False

    @classmethod
    def _decode(cls, name: str, flags: int, dtypes: tuple[str, ...] | None, group: int) -> Self:
        return cls(name, dtypes, group, *(bool(flags >> i & 1) for i in range(len(_PORT_FLAGS))))

    def _encode(self) -> tuple[Any, ...]:
        flags = sum(bool(getattr(self, name)) << i for i, name in enumerate(_PORT_FLAGS))
        dtypes = None if self.dtypes is None else tuple(map(dtype_name, self.dtypes))
        return self.name, flags, dtypes, self.group

    def _describe(self) -> str:
        notes = [name.replace("_", " ") for name in _PORT_FLAGS[:4] if getattr(self, name)]
        return "; ".join([", ".join(self.dtypes or ["any type"]), *notes])


@dataclass(frozen=True)
class Attribute:
    """An attribute of an op."""

    name: str
    type: AttributeType
    default: Any = None
    required: bool = False
    choices: tuple[str, ...] | None = None

    @classmethod
    def _decode(cls, value: tuple[str, int, Any], flags: int, choices: str | None) -> Self:
        name, number, default = value
        kind = list(_ATTRIBUTE_TYPES)[number - 1]
        listed = tuple(choices.split("|")) if choices else None
        return cls(name, kind, default, bool(flags & _REQUIRED), listed)

    def _encode(self) -> tuple[Any, ...]:
        if self.default is not None and self.type in ("floats", "tensor", "strings"):
            raise TypeError(f"attribute '{self.name}': the type {self.type} takes no default")
        flags = _REQUIRED if self.required else _NO_DEFAULT if self.default is None else 0
        return self._value(self.default), flags, "|".join(self.choices or ()) or None

    def _value(self, value: Any) -> tuple[bytes, int, Any]:
        """The value as the extension takes it."""
        number = list(_ATTRIBUTE_TYPES).index(self.type) + 1
        try:
            given = None if value is None else _ATTRIBUTE_TYPES[self.type](value)
        except (TypeError, AttributeError):
            raise TypeError(f"attribute {self.name!r} takes {self.type}, not {value!r}") from None
        return to_bytes(self.name), number, given

    def _describe(self) -> str:
        kind = " or ".join(map(repr, self.choices)) if self.choices else self.type
        if self.choices and self.type == "strings":
            kind = f"strings, each {kind}"
        if self.required:
            return f"{kind}; required"
        return f"{kind}; {'optional' if self.default is None else f'default {self.default!r}'}"


def _type_of(value: Any) -> AttributeType:
    if isinstance(value, str):
        return "string"
    if isinstance(value, numbers.Real):
        return "int" if isinstance(value, numbers.Integral) else "float"
    if not isinstance(value, list | tuple | range):
        return "tensor"
    types = set(map(_type_of, value))
    if "string" in types:
        return "strings"
    return "floats" if "float" in types else "ints"


def attribute_of(name: str, value: Any) -> tuple[bytes, int, Any]:
    """An attribute of an op with no schema yet, as the extension takes it."""
    return Attribute(name, _type_of(value))._value(value)


@dataclass(frozen=True)
class Schema:
    """What a call of an op must look like, and what it yields."""

    name: str
    doc: str
    plugin: str
    revision: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...]
    pure: bool
    view: bool  # its outputs share its first input's memory
    dynamic: bool  # its outputs' sizes depend on the data
    core: bool = False  # decompositions end in it, so every backend should have a kernel
    decomposes: bool = False  # it can run as other ops


def find_schema(op: str) -> Schema:
    """The op's schema as it is now."""
    (row,) = _core.query("ops", op)
    name, doc, flags, traits, revision, inputs, outputs, attributes = row["schema"]
    return Schema(
        name,
        doc or "",
        row["plugin"],
        revision,
        tuple(Port._decode(*port) for port in inputs),
        tuple(Port._decode(*port) for port in outputs),
        tuple(Attribute._decode(*attribute) for attribute in attributes),
        pure=not flags & IMPURE,
        view=bool(flags & _VIEW),
        dynamic=bool(flags & DYNAMIC),
        core=bool(traits & _CORE),
        decomposes=bool(row["flags"] & _DECOMPOSES),
    )


def port_at(ports: tuple[Port, ...], index: int) -> Port:
    """The port of a slot: a variadic one takes all from its own on."""
    return ports[min(index, len(ports) - 1)]


def parameter_names(schema: Schema) -> list[str]:
    """Distinct Python names for the inputs, the attributes, and then `out` and `outputs`."""
    names: list[str] = []
    parts: list[Port | Attribute] = [*schema.inputs, *schema.attributes]
    for wanted in [*(part.name for part in parts), "out", "outputs"]:
        name = re.sub(r"\W|^(?=\d)|^$", "_", wanted or "", flags=re.ASCII)
        while keyword.iskeyword(name) or name in names:
            name += "_"
        names.append(name)
    return names


def _parameters(schema: Schema) -> Iterator[inspect.Parameter]:
    new = inspect.Parameter
    names = iter(parameter_names(schema))
    for index, port in enumerate(schema.inputs):
        if port.variadic:
            yield new(next(names), new.VAR_POSITIONAL)
        else:
            optional = all(later.optional for later in schema.inputs[index:])
            default = None if optional else new.empty
            yield new(next(names), new.POSITIONAL_OR_KEYWORD, default=default)
    for attribute in schema.attributes:
        default = new.empty if attribute.required else attribute.default
        yield new(next(names), new.KEYWORD_ONLY, default=default)
    for name in names:
        yield new(name, new.KEYWORD_ONLY, default=None)


def signature(schema: Schema) -> inspect.Signature:
    """Inputs come by position or by name, and attributes by name."""
    return inspect.Signature(list(_parameters(schema)))


def docstring(schema: Schema) -> str:
    """The schema, for help()."""
    sections: dict[str, tuple[Port | Attribute, ...]] = {
        "Inputs": schema.inputs,
        "Attributes": schema.attributes,
        "Outputs": schema.outputs,
    }
    lines = [f"{schema.name}{signature(schema)}", "", *textwrap.wrap(schema.doc, 88)]
    for title, parts in sections.items():
        if parts:
            lines += ["", f"{title}:", *(f"    {part.name}: {part._describe()}" for part in parts)]
    return "\n".join(map(plain, lines))
