"""Every op that is defined now: `ops.MatMul(a, b)`, `ops.linalg.Cholesky(a)`. dir() lists them."""

import typing as _typing

from . import _namespace, _registry


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("_"):
        raise AttributeError(name)
    found = globals()[name] = _namespace.find(name)
    return found


def __dir__() -> list[str]:
    return _namespace.members("")


def _forget() -> None:
    for name in list(globals()):
        if not name.startswith("_"):
            globals().pop(name, None)


_registry.caches.append(_forget)
