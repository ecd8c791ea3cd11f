"""Tenon as an execution provider of ONNX Runtime.

    tenon.onnxruntime.register()
    session = onnxruntime.InferenceSession(path, providers=["TenonExecutionProvider"])

Sessions use this process's runtime, so what `tenon` loads or replaces takes effect in them.
"""

import atexit
import functools
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import tenon_tree

from ._errors import UnsupportedError
from ._plugins import load_plugin

__all__ = ["get_ep_name", "get_ep_names", "get_library_path", "register", "unregister"]

_NAMES = ("TenonExecutionProvider", "TenonOnDeviceExecutionProvider")
_OLDEST = (1, 23)
_lock = threading.Lock()


def get_library_path() -> str:
    """The provider's shared library, as `register_execution_provider_library` takes it."""
    return str(tenon_tree.PREFIX / "lib/libonnxruntime_providers_tenon.so")


def get_ep_name() -> str:
    """The name of the provider, which takes and gives host memory."""
    return _NAMES[0]


def get_ep_names() -> list[str]:
    """That name, and then the name of the provider whose values stay on the backend's device."""
    return list(_NAMES)


def register() -> None:
    """Registers both providers with ONNX Runtime, unless they are registered already."""
    import onnxruntime

    if tuple(map(int, re.findall(r"\d+", onnxruntime.__version__)[:2])) < _OLDEST:
        raise UnsupportedError(
            f"the provider needs ONNX Runtime 1.{_OLDEST[1]} or later, "
            f"and this is {onnxruntime.__version__}"
        )
    with _lock:
        if not _is_registered(onnxruntime):
            onnxruntime.register_execution_provider_library(_NAMES[0], get_library_path())
            # ONNX Runtime would keep it, and with it the plugins, past the interpreter's end.
            atexit.unregister(unregister)
            atexit.register(unregister)
        sessions = onnxruntime.InferenceSession
        hook = getattr(sessions, "_register_ep_custom_ops", None)
        if hook and not hasattr(hook, "announces_tenon"):
            sessions._register_ep_custom_ops = _announcing_ops(hook)


def unregister() -> None:
    """Undoes `register`. The sessions that exist go on working."""
    import onnxruntime

    with _lock:
        if _is_registered(onnxruntime):
            onnxruntime.unregister_execution_provider_library(_NAMES[0])


def _is_registered(onnxruntime: Any) -> bool:
    return any(device.ep_name == _NAMES[0] for device in onnxruntime.get_ep_devices())


def _announcing_ops(hook: Callable[..., None]) -> Callable[..., None]:
    """ONNX Runtime reads a model before it looks at the providers that are given by name, and so
    would refuse the plugins' own ops. This is where it lets its own providers announce theirs."""

    @functools.wraps(hook)
    def announce(
        session: Any, options: Any, names: Sequence[str], settings: Sequence[Any], *rest: Any
    ) -> None:
        hook(session, options, names, settings, *rest)
        ours = [given for name, given in zip(names, settings, strict=True) if name in _NAMES]
        for given in ours:
            if given.get("plugin"):
                load_plugin(given["plugin"])
        if ours:
            options.register_custom_ops_library(get_library_path())

    announce.announces_tenon = True  # type: ignore[attr-defined]
    return announce
