"""The values of a graph that is being built, and the graphs and bodies that they belong to."""

from typing import TYPE_CHECKING, Any, NoReturn

from . import _core
from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from ._builder import GraphBuilder


class Value:
    """A tensor that a graph will have when it runs. An op that is called on one adds a node.

    `dtype` and `shape` are those of an input or a constant, and otherwise None.
    """

    __module__ = "tenon"
    dtype: str | None
    shape: tuple[int | str | None, ...] | None

    def __init__(
        self,
        scope: "Scope",
        number: int,
        dtype: str | None = None,
        shape: tuple[int | str | None, ...] | None = None,
        likely_dtype: str | None = None,
    ) -> None:
        self.dtype, self.shape = dtype, shape
        self._scope, self._number = scope, number
        self._likely_dtype = dtype or likely_dtype  # for the Python numbers that go with it
        scope.value_count += 1

    def __bool__(self) -> NoReturn:
        raise TypeError("a graph's value is not known until it runs: branch with the builder's if_")

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a graph's value is not known until it runs: give it to an op on its own")

    def __repr__(self) -> str:
        return f"<tenon.Value {self._number}>"


class Scope:
    """One graph under construction: the outermost, or a body.

    A body reads a value from around it through an input of its own, which is added on first use.
    Those inputs come after all that the body declares, in the order of `captures`.
    """

    def __init__(self, builder: "GraphBuilder", parent: "Scope | None" = None) -> None:
        self.builder, self.parent = builder, parent
        self.graph = _core.create_graph()
        self.captures: dict[Value, int] = {}
        self.value_count = 0

    def add_parameter(self, name: str, likely_dtype: str | None) -> Value:
        """An input of any type and shape."""
        number = _core.add_input(self.graph, name, None, None, None, 0)
        return Value(self, number, likely_dtype=likely_dtype)

    def number_of(self, value: Value) -> int:
        """Its number in this graph."""
        if value._scope is self:
            return value._number
        if value not in self.captures:
            self._require_visible(value)
            self.captures[value] = self.add_parameter("captured", None)._number
        return self.captures[value]

    def _require_visible(self, value: Value) -> None:
        if value._scope.builder is not self.builder:
            raise InvalidArgumentError(f"{value!r} belongs to another graph")
        scope = self.parent
        while scope is not value._scope:
            if scope is None:
                raise InvalidArgumentError(f"{value!r} belongs to a body: return it from there")
            scope = scope.parent
