"""Logs, memory figures, the trace and the tracker hook."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from . import _core
from ._errors import Error
from ._registry import Registration
from ._text import plain

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
_EVENTS = ("", "create", "transfer", "write", "drop", "dispose")
_HOLDINGS = ("", "tensors", "allocations", "reported", "internal")
_logger = logging.getLogger("tenon")


def log(numbers: Any, texts: Any, *_: Any) -> None:
    """Hears the messages of the host and the plugins."""
    _logger.log(_LEVELS[min(numbers[0], len(_LEVELS) - 1)], "%s", texts[0])


@dataclass(frozen=True)
class SpaceInfo:
    """Figures for one memory space. They are exact while no other thread is at work."""

    name: str
    storages: int
    bytes: int
    peak_bytes: int
    reserved_bytes: int  # held besides: pools, scratch memory and plans' arenas
    transfers_in: int
    transfers_out: int
    bytes_in: int
    bytes_out: int


@dataclass(frozen=True)
class Counters:
    """How many tensors and attachments are alive, and how often the rest has happened."""

    tensors: int
    attachments: int
    prepares: int
    plans: int
    fallbacks: int
    backend_starts: int
    worker_restarts: int = 0
    promotions: int = 0
    rejections: int = 0


@dataclass(frozen=True)
class TrackerEvent:
    """Something that happened to the storage behind tensors."""

    kind: str  # "create", "transfer", "write", "drop" or "dispose"
    storage: int
    bytes: int
    space: str
    source: str | None  # of a transfer
    op: str | None  # that made the storage
    backend: str | None
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Holding:
    """All that one holder keeps for one op and purpose."""

    kind: str  # "tensors", "allocations", "reported" or "internal"
    holder: str  # a plugin's name, "(application)" or "(tenon)"
    op: str  # that a plugin was serving, or that made the tensors; "" if none
    what: str
    count: int
    bytes: int

    def __str__(self) -> str:
        who = f"{self.holder}, {self.op}" if self.op else self.holder
        return plain(f"{who}: {self.count} {self.what}, {self.bytes} bytes")


def holdings(since: Iterable[Holding] | None = None) -> list[Holding]:
    """All that Tenon and its plugins keep, the largest first.

    An earlier answer serves as a mark: given as `since`, only what has grown is listed, with its
    growth.
    """
    found = [Holding(**{**row, "kind": _HOLDINGS[row["kind"]]}) for row in _core.query("holdings")]
    if since is None:
        return found
    marks = {(each.holder, each.op, each.what): (each.count, each.bytes) for each in since}
    grown = []
    for each in found:
        count, size = marks.get((each.holder, each.op, each.what), (0, 0))
        if each.count > count or each.bytes > size:
            grown.append(replace(each, count=each.count - count, bytes=each.bytes - size))
    return sorted(grown, key=lambda each: -each.bytes)


def memory() -> dict[str, SpaceInfo]:
    """Memory and transfer figures for "host", and for each device that has started."""
    return {row["name"]: SpaceInfo(**row) for row in _core.query("spaces")}


def counters() -> Counters:
    """The runtime's counters."""
    return Counters(**_core.counters())


def register_hook(hook: Callable[[TrackerEvent], object]) -> Registration:
    """Has a function hear of all storage, on any thread, as the call behind each event ends."""

    def notify(numbers: Any, texts: Any, dtype: str, shape: tuple[int, ...]) -> None:
        kind, storage, size = numbers
        space, source, op, backend, _ = texts
        hook(TrackerEvent(_EVENTS[kind], storage, size, space, source, op, backend, dtype, shape))

    return Registration(_core.register_hook(notify))


@contextlib.contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes the kernels, transfers and fallbacks of all threads in a block as a Chrome trace."""
    encoded = os.fsencode(path)
    _core.trace_start()
    try:
        yield
    finally:
        try:
            _core.trace_stop(encoded)
        except Error:
            _core.trace_stop(None)  # or the record would be kept, and no new trace could start
            raise
