"""The backend and the thread count in force, and flags."""

import contextlib
import operator
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from . import _core
from ._errors import InvalidArgumentError


class Settings(NamedTuple):
    """None leaves a choice to the runtime."""

    backend: str | None = None
    threads: int | None = None
    fallback: bool | None = None
    cancellation: _core.Cancellation | None = None


_DEFAULTS = Settings()
current: ContextVar[Settings] = ContextVar("tenon.settings", default=_DEFAULTS)


def resolve(settings: Settings) -> tuple[str | None, int, bool, _core.Cancellation | None, bool]:
    """The settings as a context takes them, and whether this thread runs signal handlers."""
    fallback = settings.fallback
    if fallback is None:
        (row,) = (row for row in _core.query("flags") if row["name"] == "call.fallback")
        fallback = bool(_flag_value(row["type"], row["value"]))
    is_main = threading.get_ident() == threading.main_thread().ident
    return settings.backend, settings.threads or 0, fallback, settings.cancellation, is_main


@contextlib.contextmanager
def backend(
    name: str | None = None, *, threads: int | None = None, fallback: bool | None = None
) -> Iterator[None]:
    """Chooses the backend ("name" or "name:N") inside a `with` block, for this thread or task.

    `threads=0` is the default count. `fallback=False` forbids other backends to step in. Whatever
    is left out stays as it was. A backend that cannot start raises here.
    """
    if threads is not None and not 0 <= operator.index(threads) < 2**31:
        raise InvalidArgumentError(f"there cannot be {threads} threads")
    pairs = zip((name, threads, fallback, None), current.get(), strict=True)
    token = current.set(Settings._make(old if new is None else new for new, old in pairs))
    try:
        _core.describe_context()
        yield
    finally:
        current.reset(token)


def current_backend() -> str:
    """The backend that this thread's or task's calls go to."""
    return _core.describe_context()[0]


def current_threads() -> int:
    """How many threads each of its calls may use."""
    return _core.describe_context()[1]


def synchronize() -> None:
    """Waits for the work that this thread has queued on devices, and raises its failure."""
    _core.context_wait()


@dataclass(frozen=True)
class FlagInfo:
    """A flag of the host's or of a plugin's."""

    name: str
    value: bool | int | str
    doc: str
    origin: str  # "api", "environment", "detected" or "default"
    variable: str  # its name in the environment


def _flag_value(kind: int, text: str) -> bool | int | str:
    if kind == 1:  # TN_FLAG_BOOL
        return text.lower() in ("1", "true", "yes", "on")
    with contextlib.suppress(ValueError):
        return int(text) if kind == 2 else text  # TN_FLAG_INT
    return text  # a wrong value from the environment, which its reader reports


def flags() -> dict[str, FlagInfo]:
    """All flags, by name."""
    rows = _core.query("flags")
    for row in rows:
        row["value"] = _flag_value(row.pop("type"), row["value"])
    return {row["name"]: FlagInfo(**row) for row in rows}


def set_flag(name: str, value: bool | int | str) -> None:
    """Sets a flag for the whole process. One that a started backend has read cannot change."""
    _core.flag_set(name, str(value).lower() if isinstance(value, bool) else str(value))
