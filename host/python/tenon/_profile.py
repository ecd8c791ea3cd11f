"""Profiles and captures of this process's own calls."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _core
from ._errors import InvalidArgumentError
from ._settings import flags

_KINDS = ("", "kernel", "upload", "download", "copy")
_FALLBACK = 1  # TN_STEP_FALLBACK


@dataclass(frozen=True)
class ProfileEntry:
    """All the work of one kind that one kernel did, or caused, for one node."""

    node: str  # its name, or "#7" if it has none; "" for a single call
    op: str  # or for a transfer or a copy, its kind
    backend: str  # or for a transfer or a copy, its memory space
    ms: float
    kind: str  # "kernel", "upload", "download" or "copy"
    plugin: str
    part_of: str  # the op that it is a piece of, or that a transfer or a copy is for
    nodes: int  # of a region
    fallback: bool
    count: int
    bytes: int
    host_ms: float  # that the calling thread spent
    timestamps: bool  # `ms` is by the device's clock


def _entry(row: dict[str, Any]) -> ProfileEntry:
    kind = _KINDS[row["kind"]]
    is_kernel = kind == "kernel"
    return ProfileEntry(
        node=row["name"] or ("" if row["node"] < 0 else f"#{row['node']}"),
        op=row["op"] if is_kernel else kind,
        backend=row["backend"],
        ms=row["ns"] / 1e6,
        kind=kind,
        plugin=row["plugin"] if is_kernel else "",
        part_of=row["part_of"] or ("" if is_kernel else row["op"]),
        nodes=row["node_count"] if is_kernel else 0,
        fallback=bool(row["flags"] & _FALLBACK),
        count=row["count"],
        bytes=row["bytes"],
        host_ms=row["host_ns"] / 1e6,
        timestamps=bool(row["has_timestamps"]),
    )


@dataclass
class Profile:
    """Where the time went. It is filled in when its block ends."""

    entries: list[ProfileEntry] = field(default_factory=list)

    def by(self, key: Literal["node", "op", "backend", "kind", "plugin"]) -> dict[str, float]:
        """Milliseconds for each value of that field, the most first."""
        sums: dict[str, float] = defaultdict(float)
        for entry in self.entries:
            sums[getattr(entry, key)] += entry.ms
        return dict(sorted(sums.items(), key=lambda item: -item[1]))


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Times the kernels, transfers and copies of all threads in a block."""
    result = Profile()
    _core.profile_start()
    try:
        yield result
    finally:
        result.entries = [_entry(row) for row in _core.profile_stop()]


@contextlib.contextmanager
def capture(folder: str | os.PathLike[str], max_bytes: int | None = None) -> Iterator[None]:
    """Writes each distinct call or region of all threads in a block as a case in that folder.

    The cases hold your data, so only you can read them. `max_bytes` defaults to the flag
    `call.capture_bytes`.
    """
    limit = int(flags()["call.capture_bytes"].value) if max_bytes is None else max_bytes
    if not 0 < limit < 2**63:
        raise InvalidArgumentError(f"a capture cannot have a limit of {limit} bytes")
    number = _core.capture_start(os.fsencode(folder), limit)
    try:
        yield
    finally:
        _core.unregister(number)
