"""Cancelling calls, and giving them a deadline."""

import math
from contextvars import Token
from typing import Self

from . import _core, _settings
from ._errors import Error, InvalidArgumentError

_NO_TIMEOUT = 2**64 - 1


class Cancellation:
    """Governs the calls of this thread or task inside a `with` block, which it serves once.

    After `timeout` seconds in the block they raise DeadlineError, and after `cancel`
    CancelledError. One that is running stops too. A block around this one still counts.
    """

    __module__ = "tenon"

    def __init__(self, timeout: float | None = None) -> None:
        if timeout is not None and math.isnan(timeout):
            raise InvalidArgumentError("a timeout cannot be NaN")
        seconds = math.inf if timeout is None else max(timeout, 0)
        self._timeout = int(min(seconds * 1e9, _NO_TIMEOUT))
        self._cancelled = False
        self._handle: _core.Cancellation | None = None
        self._token: Token[_settings.Settings] | None = None

    def cancel(self) -> None:
        """May be called from any thread, and before the block begins. It does not wait."""
        self._cancelled = True
        if self._handle is not None:
            self._handle.cancel()

    def __enter__(self) -> Self:
        if self._handle is not None:
            raise Error("a Cancellation serves one `with` block")
        outer = _settings.current.get()
        self._handle = _core.Cancellation(outer.cancellation, self._timeout)
        if self._cancelled:
            self._handle.cancel()
        self._token = _settings.current.set(outer._replace(cancellation=self._handle))
        return self

    def __exit__(self, *exception: object) -> None:
        if self._token is not None:
            _settings.current.reset(self._token)
