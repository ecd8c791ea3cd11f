"""Builds graphs from calls of ops."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _core, _op
from ._dtypes import dtype_name
from ._errors import Error, InvalidArgumentError, NotFoundError
from ._likely import likely_dtype
from ._model import Model
from ._ports import Slots
from ._schema import Attributes, Schema, attribute_of
from ._tensor import Tensor, as_tensor, is_constant, is_literal, literal_as, tensor
from ._value import Scope, Value

_IF, _LOOP, _SCAN = 1, 2, 3  # as in tenon/graph.h
_HOLDS_SIZES = 2
_ABSENT = -1

_Shape = Iterable[int | str | None]


def _size(size: int | str | None) -> tuple[int, str | None]:
    if size is None or isinstance(size, str):
        return -1, size
    if operator.index(size) < 0:
        raise InvalidArgumentError(f"a size cannot be {size}: an open one is a name, or None")
    return operator.index(size), None


def _port(dtype: Any, shape: _Shape | None) -> tuple[str | None, Any]:
    if isinstance(shape, str):
        raise TypeError(f"a shape is a sequence of sizes, not {shape!r}")
    name = None if dtype is None else dtype_name(dtype)
    return name, None if shape is None else tuple(map(_size, shape))


def _constant(data: Any, dtype: Any, copy: bool | None) -> Tensor:
    """A tensor that the graph may freeze."""
    if is_literal(data):
        return literal_as(data, None if dtype is None else dtype_name(dtype))
    if copy is None and is_constant(data):
        return as_tensor(data, dtype)
    return as_tensor(data, dtype, copy=False) if copy is False else tensor(data, dtype)


def results_of(returned: Any) -> tuple[Any, ...]:
    """What a body or a decomposition has returned, as one item for each output."""
    is_several = isinstance(returned, tuple) or _op.is_list_of_arrays(returned)
    results = tuple(returned) if is_several else (returned,)
    if any(result is None for result in results):
        raise TypeError("the function must return a value or a tuple of them, and gave None")
    return results


def _one_or_all(values: tuple[Value, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _for_each(given: Sequence[int] | None, count: int, name: str) -> tuple[int, ...]:
    if given is not None and len(given) != count:
        raise InvalidArgumentError(f"'{name}' needs {count} items, not {len(given)}")
    return (0,) * count if given is None else tuple(map(operator.index, given))


class GraphBuilder:
    """Makes a Model from calls of ops: one that is given a Value adds a node, and returns Values.

    Arrays and numbers beside it become constants. Nodes are checked when the model is first
    planned. One thread uses a builder.
    """

    __module__ = "tenon"

    def __init__(self) -> None:
        self._open = [Scope(self)]  # the graph, and then the bodies that are being built
        self._input_names: set[str] = set()
        self._output_names: set[str] = set()

    def input(
        self,
        name: str,
        dtype: Any = None,
        shape: _Shape | None = None,
        *,
        preset: Any = None,
        holds_sizes: bool = False,
    ) -> Value:
        """Adds an input. An open size is a name or None, and None also leaves the rest open.

        A `preset` stands in when the input is not given. It is kept as by `constant`. With
        `holds_sizes`, a plan is made for the input's values, so that shapes may follow from them.
        """
        scope = self._scope_for_port("input", name, self._input_names)
        dtype, sizes = _port(dtype, shape)
        preset = None if preset is None else _constant(preset, dtype, None)
        flags = _HOLDS_SIZES if holds_sizes else 0
        number = _core.add_input(scope.graph, name, dtype, sizes, preset, flags)
        self._input_names.add(name)
        stated = None if sizes is None else tuple(name if n < 0 else n for n, name in sizes)
        return Value(scope, number, dtype, stated, None if preset is None else preset.dtype)

    def constant(self, data: Any, dtype: Any = None, *, copy: bool | None = None) -> Value:
        """Adds a constant. It copies anything but a frozen tensor in Tenon's own memory.

        With `copy=False` it shares `data`'s memory, which nothing may change from then on.
        """
        scope, frozen = self._scope(), _constant(data, dtype, copy)
        return Value(scope, _core.add_constant(scope.graph, frozen), frozen.dtype, frozen.shape)

    def node(self, op: str, /, *inputs: Any, name: str = "", **keywords: Any) -> Any:
        """Adds a call as `tenon.op(op)(...)` would, even if no input is a Value.

        `name` is for messages and explanations. The op need not be defined yet.
        """
        try:
            defined = _op.op(op)
        except NotFoundError:
            count = keywords.pop("outputs", 1)
            given = (attribute_of(*item) for item in keywords.items() if item[1] is not None)
            numbers = self._add_node(op, name, inputs, tuple(given), count)
            return _one_or_all(tuple(Value(self._scope(), number) for number in numbers))
        binder, arguments = defined._bind(inputs, keywords)
        return binder.unwrap(self._add_call(binder.schema, name, *arguments))

    def if_(
        self,
        condition: Any,
        then: Callable[[], Any],
        otherwise: Callable[[], Any],
        *,
        name: str = "",
    ) -> Any:
        """Adds a branch. Each function is called once, now, and returns its branch's results."""
        inputs = [self._value(condition)]
        first, results = self._body(then, [])
        second, others = self._body(otherwise, [], first.captures)
        if len(results) != len(others):
            raise InvalidArgumentError(f"the branches give {len(results)} and {len(others)} values")
        for value in second.captures:  # both take the same inputs
            first.number_of(value)
        return self._add_control(_IF, name, inputs, [first, second], results)

    def loop(
        self,
        body: Callable[..., Any],
        *carried: Any,
        limit: Any = None,
        condition: Any = None,
        name: str = "",
    ) -> Any:
        """Adds a loop of at most `limit` turns, which starts only if `condition` is true.

        `body(turn, *carried)` is called once, now. It returns whether to go on, the next carried
        values, and any items. The results are the last carried values, and a stack of each item.
        """
        bounds = [self._optional(limit), self._optional(condition)]
        values = [self._value(each) for each in carried]
        dtypes = ["int64", "bool", *(value._likely_dtype for value in values)]
        scope, results = self._body(lambda turn, _, *rest: body(turn, *rest), dtypes)
        if len(results) <= len(values):
            raise InvalidArgumentError(
                f"the body must return whether to go on and {len(values)} carried values, "
                f"but gives {len(results)} values in all"
            )
        return self._add_control(_LOOP, name, [*bounds, *values], [scope], results[1:])

    def scan(
        self,
        body: Callable[..., Any],
        *carried: Any,
        over: Sequence[Any],
        axes: Sequence[int] | None = None,
        reverse: Sequence[bool] | None = None,
        stack_axes: Sequence[int] | None = None,
        stack_reverse: Sequence[bool] | None = None,
        name: str = "",
    ) -> Any:
        """Adds a loop over the slices of the tensors in `over`, by default along their first axes.

        `body(*carried, *slices)` is called once, now. It returns the next carried values, and any
        items. The results are the last carried values, and a stack of each item.
        """
        if not isinstance(over, list | tuple):
            raise TypeError("'over' is a list of the tensors to scan")
        values = [self._value(each) for each in (*carried, *over)]
        scope, results = self._body(body, [value._likely_dtype for value in values])
        stacks = len(results) - len(carried)
        if stacks < 0:
            raise InvalidArgumentError(
                f"the body must return {len(carried)} carried values, but gives {len(results)}"
            )
        scanning = (
            len(over),
            _for_each(axes, len(over), "axes") + _for_each(stack_axes, stacks, "stack_axes"),
            _for_each(reverse, len(over), "reverse")
            + _for_each(stack_reverse, stacks, "stack_reverse"),
        )
        return self._add_control(_SCAN, name, values, [scope], results, scanning)

    def output(self, name: str, value: Any, dtype: Any = None, shape: _Shape | None = None) -> None:
        """Adds an output. Its type and shape only describe it."""
        scope = self._scope_for_port("output", name, self._output_names)
        number = scope.number_of(self._value(value))
        _core.add_output(scope.graph, name, *_port(dtype, shape), number)
        self._output_names.add(name)

    def build(self, /, **outputs: Any) -> Model:
        """Adds these outputs, and returns the model. The builder then takes no more."""
        if self._scope().parent is not None:
            raise Error("a graph cannot be built from inside one of its bodies")
        for name, value in outputs.items():
            self.output(name, value)
        return Model(self._open.pop().graph)

    def _scope(self) -> Scope:
        if not self._open:
            raise Error("the graph has been built, and can no longer change")
        return self._open[-1]

    def _scope_for_port(self, kind: str, name: str, taken: set[str]) -> Scope:
        if self._scope().parent is not None:
            raise Error(f"a body cannot add an {kind} to the graph")
        if name in taken:
            raise InvalidArgumentError(f"the graph has an {kind} {name!r} already")
        return self._scope()

    def _value(self, given: Any) -> Value:
        return given if isinstance(given, Value) else self.constant(given)

    def _optional(self, given: Any) -> Value | None:
        return None if given is None else self._value(given)

    def _numbers(self, inputs: Iterable[Any]) -> tuple[int, ...]:
        values = map(self._optional, inputs)
        return tuple(_ABSENT if each is None else self._scope().number_of(each) for each in values)

    def _add_node(
        self, op: str, name: str, inputs: Iterable[Any], attributes: Attributes, count: int
    ) -> tuple[int, ...]:
        if count < 0:
            raise InvalidArgumentError(f"{op} cannot yield {count} outputs")
        numbers = self._numbers(inputs)
        return _core.add_node(self._scope().graph, name, numbers, count, (op, attributes))

    def _add_call(
        self,
        schema: Schema,
        name: str,
        inputs: tuple[Any, ...],
        attributes: Attributes,
        outputs: Slots,
    ) -> tuple[Value, ...]:
        if any(slot is not None for slot in outputs):
            raise TypeError(f"{schema.name} cannot write into an array while a graph is built")
        values = [self._optional(each) for each in inputs]
        numbers = self._add_node(schema.name, name, values, attributes, len(outputs))
        dtypes = [None if value is None else value._likely_dtype for value in values]
        given = {key: value for key, _, value in attributes}
        return tuple(
            Value(self._scope(), number, likely_dtype=likely_dtype(schema, index, dtypes, given))
            for index, number in enumerate(numbers)
        )

    def _body(
        self,
        function: Callable[..., Any],
        dtypes: Sequence[str | None],
        captures: Iterable[Value] = (),
    ) -> tuple[Scope, list[Value]]:
        """Calls a function with a parameter for each of `dtypes`, and makes a body of its calls."""
        scope = Scope(self, self._scope())
        parameters = [scope.add_parameter(f"input {i}", dtype) for i, dtype in enumerate(dtypes)]
        for value in captures:
            scope.number_of(value)
        self._open.append(scope)
        try:
            results = [self._value(each) for each in results_of(function(*parameters))]
        finally:
            self._open.pop()
        for index, value in enumerate(results):
            _core.add_output(scope.graph, f"output {index}", None, None, scope.number_of(value))
        return scope, results

    def _add_control(
        self,
        kind: int,
        name: str,
        inputs: Sequence[Value | None],
        bodies: list[Scope],
        results: list[Value],
        scanning: tuple[int, tuple[int, ...], tuple[int, ...]] = (0, (), ()),
    ) -> Any:
        scope, captures = self._scope(), bodies[0].captures
        control = (kind, tuple(body.graph for body in bodies), len(captures), *scanning)
        given = self._numbers([*inputs, *captures])
        numbers = _core.add_control(scope.graph, name, given, len(results), control)
        pairs = zip(numbers, results, strict=True)
        return _one_or_all(
            tuple(Value(scope, number, likely_dtype=like._likely_dtype) for number, like in pairs)
        )


def trace_decomposition(
    function: Callable[..., Any], specs: Sequence[Any], keywords: dict[str, Any], count: int
) -> tuple[_core.Graph, int]:
    """The graph that a function builds for inputs of those specs, and its number of values."""
    builder = GraphBuilder()
    scope = builder._scope()
    inputs = [builder.input(str(index), *(spec or ())) for index, spec in enumerate(specs)]
    given = (spec and value for spec, value in zip(specs, inputs, strict=True))
    results = results_of(function(*given, **keywords))
    if len(results) < count:
        raise ValueError(f"the call asks for {count} outputs, not {len(results)}")
    builder.build(**{str(index): results[index] for index in range(count)})
    return scope.graph, scope.value_count
