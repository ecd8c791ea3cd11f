"""Follows a folder of plugins."""

import atexit
import contextlib
import fcntl
import logging
import os
import select
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from . import _core, _registry
from ._errors import Error, finding_a_file
from ._trials import TrialPolicy, pack_policy

_OUTCOMES = ("", "loaded", "replaced", "unloaded", "refused", "on trial", "passed")
_ISOLATE = 2


@dataclass(frozen=True)
class WatchEvent:
    """What became of a file in a watched folder."""

    outcome: str  # "loaded", "replaced", "unloaded", "refused", "on trial" or "passed"
    path: str
    plugin: str
    reason: str
    # If it comes of a trial: as in TrialStatus.
    verdict: str = ""
    case: str = ""
    trial_id: int = 0


def _new_event() -> int:
    """An eventfd that does not take the place of a standard descriptor that has been closed."""
    first = os.eventfd(0)
    try:
        return fcntl.fcntl(first, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(first)


class Watcher:
    """A watch on a folder, from `watch`. It lasts until `close`, or the end of a `with` block."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        on_event: Callable[[WatchEvent], object] | None,
        *,
        isolate: bool = False,
        trials: TrialPolicy | None = None,
    ) -> None:
        def report(numbers: Any, texts: Any, *_: Any) -> None:
            _registry.changed()
            if on_event is not None:
                on_event(WatchEvent(_OUTCOMES[numbers[0]], *(*texts, numbers[1])))

        policy = [pack_policy(trials)] if trials else []
        with finding_a_file():
            watched = _core.Watch(os.fsencode(folder), report, _ISOLATE if isolate else 0, *policy)
        self._process = os.getpid()
        self._stop = [_new_event()]
        self._thread = threading.Thread(
            target=self._follow, args=(watched, self._stop[0]), name="tenon.watch", daemon=True
        )
        self._thread.start()
        atexit.register(self.close)

    @staticmethod
    def _follow(watched: _core.Watch, stop: int) -> None:
        poller = select.poll()
        poller.register(watched, select.POLLIN)
        poller.register(stop, select.POLLIN)
        while stop not in dict(poller.poll()):
            try:
                watched.poll()
            except Error as error:
                logging.getLogger("tenon").warning("%s", error)
        os.close(stop)

    def close(self) -> None:
        """Stops watching. The plugins stay."""
        atexit.unregister(self.close)
        # A forked child has no such thread, and shares the descriptors with its parent.
        if self._process != os.getpid():
            return
        with contextlib.suppress(IndexError):
            os.eventfd_write(self._stop.pop(), 1)
        if self._thread is not threading.current_thread():
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def watch(
    folder: str | os.PathLike[str],
    on_event: Callable[[WatchEvent], object] | None = None,
    *,
    isolate: bool = False,
    trials: TrialPolicy | None = None,
) -> Watcher:
    """Loads the plugins in a folder, and then follows it on a thread.

    A new file is probed and loaded, a changed one replaces its plugin, a deleted one is unloaded.
    With `isolate`, each runs in a worker. With `trials`, each is loaded only once it has passed a
    trial, and nothing is ever unloaded.
    """
    return Watcher(folder, on_event, isolate=isolate, trials=trials)
