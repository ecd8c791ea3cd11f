"""Tenon's ops as PyTorch's: `torch.ops.tenon.Relu`, or `torch.ops.tenon.acme.Swish`.

An op is defined when it is first asked for, so one from a plugin that has just arrived is there.
The last part of a dotted name becomes an overload of what comes before it.
"""

import re
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from .. import _core, _registry
from .._dtypes import dtype_name
from .._op import op
from .._schema import Attribute, Port, Schema, find_schema, parameter_names
from .._tensor import share
from ._exchange import adopt, lend
from ._expression import Call, Expr, Output, fixed
from ._inference import infer_outputs

_ATTRIBUTE_TYPES = {
    "int": "int",
    "float": "float",
    "string": "str",
    "ints": "int[]",
    "floats": "float[]",
    "tensor": "Tensor",
    "strings": "str",  # with commas between them: a custom op takes no list of strings
}


def _torch_name(name: str) -> tuple[str, str]:
    """The op's name in PyTorch, and its overload's."""
    *space, last = (re.sub(r"\W|^(?=\d)", "_", part, flags=re.ASCII) for part in name.split("."))
    return ("_".join(space), last) if space else (last, "")


def _input_type(index: int, port: Port) -> str:
    return f"Tensor{f'(a{index}!)' * port.written}{'[]' if port.variadic else '?' * port.optional}"


def _attribute_parameter(attribute: Attribute, name: str) -> str:
    """Defaults are left to Tenon, where a replacement may change them."""
    kind = _ATTRIBUTE_TYPES[attribute.type]
    return f"{kind} {name}" if attribute.required else f"{kind}? {name}=None"


class _Definition:
    """One op, as PyTorch knows it. It has the required outputs, or takes a count for a list."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        *self.names, _, self.count_name = parameter_names(schema)
        self.gives_list = any(port.variadic for port in schema.outputs)
        required = (index + 1 for index, port in enumerate(schema.outputs) if not port.optional)
        self.count = max(required, default=min(1, len(schema.outputs)))
        self.parameters = self.names + [self.count_name] * self.gives_list

    def signature(self) -> str:
        ports, names = self.schema.inputs, iter(self.names)
        parts = [
            f"{_input_type(index, port)} {next(names)}"
            + "=None" * all(later.optional and not later.variadic for later in ports[index:])
            for index, port in enumerate(ports)
        ]
        named = [_attribute_parameter(each, next(names)) for each in self.schema.attributes]
        named += [f"int {self.count_name}"] * self.gives_list
        # PyTorch takes no tensor that must be given by name.
        tensors = [each for each in named if each.startswith("Tensor")]
        others = [each for each in named if each not in tensors]
        results = "Tensor[]" if self.gives_list else ", ".join(["Tensor"] * self.count)
        results = results if self.gives_list or self.count == 1 else f"({results})"
        return f"({', '.join([*parts, *tensors, *['*'] * bool(others), *others])}) -> {results}"

    def split(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The inputs and the keywords of Tenon's op, for PyTorch's arguments by name."""
        inputs: list[Any] = []
        for port, name in zip(self.schema.inputs, self.names, strict=False):
            inputs += arguments[name] if port.variadic else [arguments.get(name)]
        keywords = {self.count_name: arguments.get(self.count_name, self.count)}
        names = self.names[len(self.schema.inputs) :]
        for attribute, name in zip(self.schema.attributes, names, strict=True):
            value = fixed(arguments.get(name))
            keywords[name] = value.split(",") if value and attribute.type == "strings" else value
        return inputs, keywords


def _by_name(target: Any, given: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
    names = (argument.name for argument in target._schema.arguments)
    return dict(zip(names, given, strict=False), **named)


class _Op:
    """The registration with PyTorch, which lasts until the op's signature changes."""

    def __init__(self, definition: _Definition) -> None:
        self.definition, schema = definition, definition.schema
        self._op = op(schema.name)
        written = [
            n for n, port in zip(definition.names, schema.inputs, strict=False) if port.written
        ]
        custom = torch.library.custom_op(
            "tenon::" + ".".join(filter(None, _torch_name(schema.name))),
            self._run,
            mutates_args=written,
            device_types="cpu" if schema.inputs else None,
            schema=definition.signature(),
            tags=() if schema.pure or written else (torch.Tag.nondeterministic_seeded,),
        )
        custom.register_fake(self._infer)
        self.target = custom._opoverload

    def _results(self, results: list[torch.Tensor]) -> Any:
        if self.definition.gives_list:
            return results
        return results[0] if len(results) == 1 else tuple(results) or None

    def _run(self, *given: Any, **named: Any) -> Any:
        inputs, keywords = self.definition.split(_by_name(self.target, given, named))
        ports = self.definition.schema.inputs
        tensors = [
            x
            if x is None
            else share(x.detach())
            if ports[min(i, len(ports) - 1)].written
            else lend(x)
            for i, x in enumerate(inputs)
        ]
        results = _core.call(self._op.__name__, *self._op._bind(tuple(tensors), keywords)[1])
        return self._results(list(map(adopt, results)))

    def _infer(self, *given: Any, **named: Any) -> Any:
        inputs, keywords = self.definition.split(_by_name(self.target, given, named))
        return self._results(infer_outputs(self.target, self._op.__name__, inputs, keywords))


_defined: dict[str, _Op] = {}  # by Tenon's name


def _define(packet: str) -> None:
    """Brings the ops of one of PyTorch's names up to date."""
    for name in (row["schema"][0] for row in _core.query("ops")):
        if _torch_name(name)[0] == packet:
            definition, old = _Definition(find_schema(name)), _defined.get(name)
            if old and old.definition.signature() == definition.signature():
                old.definition = definition
            else:
                _defined[name] = _Op(definition)


class _Namespace(torch._ops._OpNamespace):  # type: ignore[misc]
    _lock = threading.RLock()
    _defining = False

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            self.refresh(name)
        return super().__getattr__(name)

    def __dir__(self) -> list[str]:
        return sorted({_torch_name(row["schema"][0])[0] for row in _core.query("ops")})

    def refresh(self, *packets: str) -> None:
        with self._lock:
            if self._defining:  # PyTorch looks an op up while it defines it
                return
            self._defining = True
            try:
                for packet in packets:
                    _define(packet)
            finally:
                self._defining = False


def install() -> None:
    namespace = torch.ops.tenon = _Namespace("tenon")
    _registry.caches.append(lambda: namespace.refresh(*{_torch_name(name)[0] for name in _defined}))


def _find(target: Any) -> _Op | None:
    if getattr(target, "namespace", None) != "tenon":
        return None
    return next((each for each in _defined.values() if str(each.target) == str(target)), None)


def called_op(node: Node) -> Any:
    """The op itself, where AOTAutograd has wrapped one that has effects."""
    return next(
        (each for each in node.args if isinstance(each, torch._ops.OpOverload)), node.target
    )


def is_ours(target: Any) -> bool:
    return _find(target) is not None


def runs_by_itself(node: Node) -> bool:
    """Whether it is an op of Tenon's with effects, which is called in its turn, by itself."""
    found = _find(called_op(node))
    return found is not None and not (is_ours(node.target) and found.definition.schema.pure)


def lower(node: Node, arguments: Sequence[Any]) -> list[Expr]:
    found, value = _find(node.target), node.meta["val"]
    assert found is not None
    inputs, keywords = found.definition.split(_by_name(node.target, arguments, {}))
    call = Call(found.definition.schema.name, tuple(inputs), keywords)
    results = [value] if isinstance(value, torch.Tensor) else value
    return [Output(call, index, dtype_name(each.dtype)) for index, each in enumerate(results)]
