"""Finds ops by attribute, through the dots in their names."""

from . import _core
from ._errors import NotFoundError
from ._op import Op, op


def members(prefix: str) -> list[str]:
    """The next part of each op's name that starts with the prefix."""
    names: list[str] = [row["schema"][0] for row in _core.query("ops")]
    return sorted({name[len(prefix) :].split(".")[0] for name in names if name.startswith(prefix)})


def find(name: str) -> "Op | Namespace":
    """The op, or else the namespace, of that name."""
    try:
        return op(name)
    except NotFoundError as error:
        if members(f"{name}."):
            return Namespace(name)
        raise AttributeError(str(error)) from None


class Namespace:
    """The ops whose names start with one word, such as `linalg`."""

    def __init__(self, name: str) -> None:
        self._prefix = f"{name}."

    def __getattr__(self, name: str) -> "Op | Namespace":
        if name.startswith("_"):
            raise AttributeError(name)
        return find(self._prefix + name)

    def __dir__(self) -> list[str]:
        return members(self._prefix)

    def __repr__(self) -> str:
        return f"<tenon.ops.{self._prefix[:-1]}: {', '.join(dir(self))}>"
