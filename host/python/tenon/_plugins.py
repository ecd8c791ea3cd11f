"""Loading plugins, and what they bring."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass

from . import _core, _registry
from ._errors import finding_a_file

_PLUGIN_STATES = ("", "loaded", "refused", "shadowed", "retiring")
_BACKEND_STATES = ("", "idle", "started", "failed")
_ELF_MAGIC = b"\x7fELF"

# The plugins that came as bytes, for the workbench's commands: by name, and then by the path that
# stands for them. A name has its build, and the one that it can be rolled back to.
_contents: dict[str, dict[str, bytes]] = {}


@dataclass(frozen=True)
class PluginInfo:
    """A plugin's file, and what became of it."""

    name: str
    version: str
    path: str
    state: str  # "loaded", "refused", "shadowed" or "retiring"
    reason: str
    generation: int
    isolated: bool = False
    worker: int = 0  # the process id of an isolated one's worker, while it has one


@dataclass(frozen=True)
class FolderInfo:
    """A folder of the search path."""

    path: str
    origin: str
    problem: str  # why it was not searched


@dataclass(frozen=True)
class BackendInfo:
    """A backend. Whether an idle one can start shows when it is first chosen."""

    name: str
    doc: str
    plugin: str
    extends: str
    state: str  # "idle", "started" or "failed"
    description: str
    reason: str
    priority: int
    has_device: bool
    tolerance: float


@dataclass(frozen=True)
class KernelInfo:
    """A kernel."""

    op: str
    backend: str
    name: str
    plugin: str
    dtypes: tuple[str, ...] | None  # of its first input; None takes all
    priority: int
    dormant: bool  # its op or its backend is absent
    reason: str  # what a dormant one is waiting for
    outdated: str = ""  # which calls pass it by for its revision, and the cure


def _change(function: Callable[[bytes], None], argument: str | os.PathLike[str]) -> None:
    function(os.fsencode(argument))
    _registry.changed()


def _change_by_file(function: Callable[[bytes], None], path: str | os.PathLike[str]) -> None:
    with finding_a_file():
        _change(function, path)


def _install(source: str | os.PathLike[str] | bytes, *, replaces: bool) -> None:
    # Other bytes are a path, as everywhere in Python, and no path has a null character.
    if not isinstance(source, bytes) or (b"\0" not in source and source[:4] != _ELF_MAGIC):
        function = _core.plugin_replace if replaces else _core.plugin_load
        _change_by_file(function, os.fsdecode(source))
        return
    # Its folder is the plugin's $ORIGIN, so it is one that holds no libraries.
    path = f"/memfd:{hashlib.sha256(source).hexdigest()[:16]}"
    in_use = {each.path for each in plugins()} | {path}
    with open(os.memfd_create("tenon-plugin"), "wb") as file:
        file.write(source)
        file.flush()
        _core.plugin_from_descriptor(file.fileno(), path, replaces)
    _registry.changed()
    for name in {each.name for each in plugins() if each.path == path}:
        builds = {**_contents.get(name, {}), path: source}
        _contents[name] = {key: builds[key] for key in in_use & builds.keys()}


def contents_of(plugin: PluginInfo) -> bytes | None:
    """The bytes that a plugin was loaded from, or None if it came from a file."""
    return _contents.get(plugin.name, {}).get(plugin.path)


def load_plugin(path: str | os.PathLike[str] | bytes) -> None:
    """Loads a plugin's file, or the bytes of one. If it is loaded already, nothing happens."""
    _install(path, replaces=False)


def replace_plugin(path: str | os.PathLike[str] | bytes) -> None:
    """The same, in place of any plugin of that name. On failure, that one serves on."""
    _install(path, replaces=True)


def isolate_plugin(path: str | os.PathLike[str]) -> None:
    """Loads or replaces a file in a worker process. If that dies, calls raise WorkerLostError."""
    _change_by_file(_core.plugin_isolate, path)


def rollback_plugin(name: str) -> None:
    """Goes back to what the last replacement replaced, even if its file is gone."""
    _change(_core.plugin_rollback, name)


def unload_plugin(name: str) -> None:
    """Unloads a plugin. Tensors on its devices move to the host."""
    _change(_core.plugin_unload, name)


def plugins() -> list[PluginInfo]:
    """All plugins that were found, refused ones included."""
    rows = _core.query("plugins")
    for row in rows:
        row.update(state=_PLUGIN_STATES[row["state"]], isolated=bool(row.pop("is_isolated")))
    return [PluginInfo(**row) for row in rows]


def plugin_folders() -> list[FolderInfo]:
    """The search path, in order."""
    return [FolderInfo(**row) for row in _core.query("folders")]


def backends() -> dict[str, BackendInfo]:
    """All backends by name, by falling priority."""
    rows = _core.query("backends")
    for row in rows:
        row.update(state=_BACKEND_STATES[row["state"]], has_device=bool(row["has_device"]))
    return {row["name"]: BackendInfo(**row) for row in rows}


def kernels(backend: str | None = None) -> list[KernelInfo]:
    """All kernels, or those that a backend has or inherits."""
    rows = _core.query("kernels", backend)
    for row in rows:
        row.update(dtypes=row.pop("types"), dormant=bool(row["dormant"]), reason=row["dormant"])
    return [KernelInfo(**row) for row in rows]
