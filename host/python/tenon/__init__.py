"""Runs tensor ops and ONNX models on Tenon's backends, beside NumPy and PyTorch.

>>> import numpy as np, tenon
>>> tenon.ops.Add(np.ones(2, np.float32), 1)
Tensor([2., 2.], dtype=float32)
"""

import atexit as _atexit
import os as _os

import tenon_tree as _tree

from . import _allowed, _core, _errors, _observe, _settings, ops  # noqa: F401
from ._builder import GraphBuilder
from ._cancel import Cancellation
from ._describe import GraphInfo, Node, NodeInfo, TensorSpec
from ._errors import (
    CancelledError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    InvalidArgumentError,
    MissingFileError,
    NotFoundError,
    OutOfMemoryError,
    PluginError,
    SharingError,
    UnsupportedError,
    WorkerLostError,
)
from ._kernels import KernelRegistration, kernel, register_kernel, register_op
from ._memory import (
    Export,
    Format,
    Memory,
    export_memory,
    import_formats,
    import_memory,
    mark_written,
    to_host,
)
from ._model import Model, ModelMetadata, load_model
from ._native import Native, bind_stream, get_native, get_table, set_native
from ._observe import (
    Counters,
    Holding,
    SpaceInfo,
    TrackerEvent,
    counters,
    holdings,
    memory,
    register_hook,
    trace,
)
from ._op import Candidate, Op, op
from ._plugins import (
    BackendInfo,
    FolderInfo,
    KernelInfo,
    PluginInfo,
    backends,
    isolate_plugin,
    kernels,
    load_plugin,
    plugin_folders,
    plugins,
    replace_plugin,
    rollback_plugin,
    unload_plugin,
)
from ._ports import ModelPort
from ._profile import Profile, ProfileEntry, capture, profile
from ._registry import Registration
from ._schema import Attribute, Port, Schema
from ._settings import (
    FlagInfo,
    backend,
    current_backend,
    current_threads,
    flags,
    set_flag,
    synchronize,
)
from ._tensor import DeviceView, Tensor, as_tensor, from_bytes, from_dlpack, tensor
from ._trials import Trial, TrialPolicy, TrialStatus, promote_trial, trial, trials
from ._value import Value
from ._variables import Variables
from ._watch import Watcher, WatchEvent, watch
from ._workbench import bench, bench_op, compare, coverage

__all__ = [
    "Attribute",
    "BackendInfo",
    "Cancellation",
    "CancelledError",
    "Candidate",
    "Counters",
    "DeadlineError",
    "DeviceError",
    "DeviceView",
    "Error",
    "Export",
    "FileError",
    "FlagInfo",
    "FolderInfo",
    "Format",
    "GraphBuilder",
    "GraphInfo",
    "Holding",
    "InvalidArgumentError",
    "KernelInfo",
    "KernelRegistration",
    "Memory",
    "MissingFileError",
    "Model",
    "ModelMetadata",
    "ModelPort",
    "Native",
    "Node",
    "NodeInfo",
    "NotFoundError",
    "Op",
    "OutOfMemoryError",
    "PluginError",
    "PluginInfo",
    "Port",
    "Profile",
    "ProfileEntry",
    "Registration",
    "Schema",
    "SharingError",
    "SpaceInfo",
    "Tensor",
    "TensorSpec",
    "TrackerEvent",
    "Trial",
    "TrialPolicy",
    "TrialStatus",
    "UnsupportedError",
    "Value",
    "Variables",
    "WatchEvent",
    "Watcher",
    "WorkerLostError",
    "as_tensor",
    "backend",
    "backends",
    "bench",
    "bench_op",
    "bind_stream",
    "capture",
    "compare",
    "counters",
    "coverage",
    "current_backend",
    "current_threads",
    "export_memory",
    "flags",
    "from_bytes",
    "from_dlpack",
    "get_native",
    "get_table",
    "holdings",
    "import_formats",
    "import_memory",
    "isolate_plugin",
    "kernel",
    "kernels",
    "load_model",
    "load_plugin",
    "mark_written",
    "memory",
    "op",
    "ops",
    "plugin_folders",
    "plugins",
    "profile",
    "promote_trial",
    "register_hook",
    "register_kernel",
    "register_op",
    "replace_plugin",
    "rollback_plugin",
    "set_flag",
    "set_native",
    "synchronize",
    "tensor",
    "to_host",
    "trace",
    "trial",
    "trials",
    "unload_plugin",
    "watch",
]

__version__: str = _core.version

_core.start(
    tuple(map(_os.fsencode, _tree.plugin_folders())),
    Tensor,
    _errors.make_error,
    _observe.log,
    _settings.current.get,
    _settings.resolve,
)
_atexit.register(_core.close_mailbox)
