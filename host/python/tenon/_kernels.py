"""Ops and kernels that are written in Python."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._builder import trace_decomposition
from ._describe import TensorSpec
from ._dtypes import dtype_name, numpy_has
from ._errors import PluginError, UnsupportedError, describe_failure
from ._plugins import backends, kernels
from ._registry import Registration
from ._schema import DYNAMIC, IMPURE, Attribute, AttributeType, Port, Schema, find_schema
from ._settings import current_backend
from ._tensor import Tensor, as_tensor, borrow

_TYPES_OF_DEFAULTS: dict[type, AttributeType] = {
    bool: "int",
    int: "int",
    float: "float",
    str: "string",
    list: "ints",
    tuple: "ints",
}
_defined: dict[str, Registration] = {}


def _attribute(name: str, default: Any) -> Attribute:
    if isinstance(default, list | tuple) and any(isinstance(each, str) for each in default):
        raise TypeError(f"a list of strings has no default: give Attribute({name!r}, 'strings')")
    if type(default) not in _TYPES_OF_DEFAULTS:
        raise TypeError(f"the type of '{name}' does not follow from {default!r}: give an Attribute")
    return Attribute(name, _TYPES_OF_DEFAULTS[type(default)], default)


def _keywords(attributes: Sequence[Attribute], values: tuple[Any, ...]) -> dict[str, Any]:
    return {each.name: value for each, value in zip(attributes, values, strict=False)}


def _ports(ports: str | Iterable[str | Port]) -> tuple[Any, ...]:
    listed = [ports] if isinstance(ports, str) else ports
    return tuple((Port(port) if isinstance(port, str) else port)._encode() for port in listed)


def _define(name: str, *definition: Any) -> Registration:
    """Registers an op in place of the one that Python last defined, as a notebook's rerun asks."""
    previous = _defined.get(name)
    try:
        number = _core.register_op(name, *definition)
    except PluginError:  # it is well formed, but conflicts
        if previous is None:
            raise
        previous.remove()
        number = _core.register_op(name, *definition)
    if previous is not None:
        previous.remove()
    registration = _defined[name] = Registration(number)
    return registration


def register_op(
    name: str,
    inputs: Iterable[str | Port],
    outputs: Iterable[str | Port] = ("Y",),
    *,
    attributes: Mapping[str, Any] | Iterable[Attribute] = (),
    infer: Callable[..., Any] | None = None,
    doc: str = "",
    pure: bool = True,
    dynamic: bool = False,
    decompose: Callable[..., Any] | None = None,
) -> Registration:
    """Defines an op, such as "acme.Swish". `attributes` may simply map names to defaults.

    `infer` gets a TensorSpec for each input, and the attributes by name. It returns a TensorSpec,
    or a list with one for each output. Without it, outputs are like the first input. A `dynamic`
    op gives -1 for the sizes that depend on the data. Defining an op again replaces it.

    `decompose` gets a Value for each input, and the attributes by name. It calls other ops on them
    and returns the outputs, so the op needs no kernel. It declines a call by raising.
    """
    if decompose is not None and not callable(decompose):
        raise TypeError(f"a decomposition must be callable, and {decompose!r} is not")
    if isinstance(attributes, Mapping):
        attributes = [_attribute(key, default) for key, default in attributes.items()]
    listed = tuple(attributes)

    def infer_outputs(specs: tuple[Any, ...], values: tuple[Any, ...]) -> tuple[Any, ...]:
        assert infer is not None
        given = (spec and TensorSpec(*spec) for spec in specs)
        results = infer(*given, **_keywords(listed, values))
        several = all(isinstance(result, tuple | list) for result in results)
        return tuple(
            (dtype_name(dtype), tuple(map(operator.index, shape)))
            for dtype, shape in (results if several else [results])
        )

    def build(specs: tuple[Any, ...], values: tuple[Any, ...], count: int) -> tuple[Any, ...]:
        assert decompose is not None
        return trace_decomposition(decompose, specs, _keywords(listed, values), count)

    flags = (0 if pure else IMPURE) | (DYNAMIC if dynamic else 0)
    encoded = tuple(attribute._encode() for attribute in listed)
    data = (
        None if infer is None else infer_outputs,
        describe_failure,
        None if decompose is None else build,
    )
    return _define(name, doc, flags, _ports(inputs), _ports(outputs), encoded, data)


def _argument(value: Any) -> Any:
    """An input or an attribute as a kernel gets it."""
    return value.numpy() if isinstance(value, Tensor) and numpy_has(value.dtype) else value


def _input(value: Any) -> Any:
    if not isinstance(value, tuple):
        return _argument(value)
    dtype, shape = value  # its values are not there to be read, or it has none
    return np.broadcast_to(np.zeros((), dtype if numpy_has(dtype) else np.float32), shape)


def _output(index: int, value: Any, dtype: str, shape: tuple[int, ...]) -> Tensor:
    if value is None:
        raise TypeError(f"the kernel returned None for output {index}")
    result = borrow(value)[0]
    sizes = zip(shape, result.shape, strict=False)
    if result.ndim != len(shape) or any(want not in (-1, got) for want, got in sizes):
        raise ValueError(f"output {index} must have the shape {shape}, not {result.shape}")
    if "float" in result.dtype and "float" not in dtype:
        raise TypeError(f"output {index} must be {dtype}, not {result.dtype}")
    return as_tensor(result, dtype)


def _adapt(function: Callable[..., Any], schema: Schema) -> Callable[..., tuple[Tensor, ...]]:
    takes_many = any(port.variadic for port in schema.outputs)

    def run(inputs: Any, values: Any, outputs: Any) -> tuple[Tensor, ...]:
        keywords = _keywords(schema.attributes, tuple(map(_argument, values)))
        results = function(*map(_input, inputs), **keywords)
        if not isinstance(results, tuple) and not (takes_many and isinstance(results, list)):
            results = (results,)
        if len(results) < len(outputs):
            raise ValueError(f"the call asks for {len(outputs)} outputs, not {len(results)}")
        return tuple(_output(i, results[i], *spec) for i, spec in enumerate(outputs))

    return run


def _host_backend(op: str, wanted: str | None) -> str:
    name = (wanted or current_backend()).partition(":")[0]
    known = backends()
    if name not in known or not known[name].has_device:
        return name
    refusal = f"a Python kernel works in host memory, and '{name}' is a device"
    if wanted:
        raise UnsupportedError(refusal)
    if any(each.op == op and not each.dormant for each in kernels(name)):
        raise UnsupportedError(f"{refusal} with its own {op}, so name a backend for the kernel")
    # The first that the device falls back to.
    hosts = (each.name for each in known.values() if not each.has_device and each.state != "failed")
    return next(hosts, "reference")


class KernelRegistration(Registration):
    """A Python kernel. Calling this calls the plain function."""

    def __init__(self, number: int, function: Callable[..., Any]) -> None:
        super().__init__(number)
        self.__wrapped__ = function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*args, **keywords)


def register_kernel(
    op: str,
    function: Callable[..., Any],
    *,
    backend: str | None = None,
    dtypes: Iterable[Any] | None = None,
    priority: int | None = None,
) -> KernelRegistration:
    """Makes a function the kernel of an op, by default on the current backend and before its own.

    It gets a read-only NumPy array for each input (None for an absent one, a Tensor for a type
    that NumPy lacks) and every attribute by name, and returns an array, or a tuple of them.
    `dtypes` are the types of the first input that it takes.
    """
    if not callable(function):
        raise TypeError(f"a kernel must be callable, and {function!r} is not")
    schema = find_schema(op)
    backend = _host_backend(op, backend)
    if priority is None:
        priority = max(_core.priorities(op, backend), default=0)
    written = frozenset(index for index, port in enumerate(schema.inputs) if port.written)
    number = _core.register_kernel(
        op,
        backend,
        getattr(function, "__name__", op),
        priority,
        schema.revision,
        None if dtypes is None else tuple(map(dtype_name, dtypes)),
        (_adapt(function, schema), describe_failure, written, schema.dynamic),
    )
    return KernelRegistration(number, function)


def kernel(
    op: str,
    *,
    backend: str | None = None,
    dtypes: Iterable[Any] | None = None,
    priority: int | None = None,
) -> Callable[[Callable[..., Any]], KernelRegistration]:
    """`register_kernel` as a decorator."""
    return lambda function: register_kernel(
        op, function, backend=backend, dtypes=dtypes, priority=priority
    )
