"""The exceptions, and which status becomes which."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Self

from ._text import plain


class Error(Exception):
    """Any failure of Tenon's. It is raised as itself when none of the classes under it fits."""


class InvalidArgumentError(Error, ValueError):
    """An input, an attribute, a flag's value or a model is wrong."""


class NotFoundError(Error, LookupError):
    """There is no op, backend, plugin or flag of that name."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but nothing here can serve it."""


class SharingError(UnsupportedError, BufferError):
    """Memory cannot be shared as it was asked for."""


class PluginError(Error):
    """A plugin or a registration was refused."""


class DeviceError(Error):
    """A backend cannot start, or its device is lost."""


class WorkerLostError(Error):
    """An isolated plugin's worker has crashed, hung or been killed. The next call gets another."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device is full."""

    # As for MissingFileError: MemoryError's would refuse to make this class.
    def __new__(cls, *args: object) -> Self:
        return Error.__new__(cls, *args)


class FileError(Error, OSError):
    """A file cannot be read or written."""


class MissingFileError(NotFoundError, FileNotFoundError):
    """There is no such file."""

    # Dask rebuilds an exception with its `__new__`. The inherited one would be LookupError's,
    # which refuses to make an OSError.
    def __new__(cls, *args: object) -> Self:
        return FileNotFoundError.__new__(cls, *args)


class CancelledError(Error):
    """The call was cancelled."""


class DeadlineError(CancelledError, TimeoutError):
    """The call's deadline has passed."""


# By the statuses of tenon/abi/base.h.
_CLASSES: dict[int, type[Error]] = {
    1: UnsupportedError,
    2: InvalidArgumentError,
    3: NotFoundError,
    4: PluginError,
    5: OutOfMemoryError,
    6: UnsupportedError,
    7: DeviceError,
    8: DeviceError,
    9: FileError,
    11: PluginError,
    13: CancelledError,
    14: DeadlineError,
    15: WorkerLostError,
}
_MESSAGE_LIMIT = 300
_thread = threading.local()


@contextlib.contextmanager
def finding_a_file() -> Iterator[None]:
    """For a call in which only a file or a folder can be not found."""
    try:
        yield
    except NotFoundError as error:
        raise MissingFileError(str(error)) from None


def describe_failure(error: BaseException) -> bytes:
    """The message for an exception in a Python kernel, which is kept for `make_error`."""
    text = f"{type(error).__name__}: {error}"[:_MESSAGE_LIMIT].encode("ascii", "backslashreplace")
    _thread.failure = type(error).__name__, error
    return text


def make_error(status: int, message: str) -> BaseException:
    """The exception for a failed call."""
    error = _CLASSES.get(status, Error)(plain(message))
    name, cause = vars(_thread).pop("failure", ("", None))
    # The planner may have passed over a kernel's failure, and then this is another.
    if isinstance(cause, BaseException) and f"{name}: " in message:
        if not isinstance(cause, Exception):
            return cause  # KeyboardInterrupt or SystemExit
        error.__cause__ = cause
    return error
