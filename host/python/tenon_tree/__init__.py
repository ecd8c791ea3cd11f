"""Tenon's installed tree (bin, lib, include), and the plugins that other wheels bring.

It is apart from `tenon` so that the command and CMake find it without loading any plugin.
"""

import logging
import os
import signal
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

PREFIX = Path(__file__).absolute().parent
_COMMAND = PREFIX / "bin/tenon"


def _package_folders(name: str) -> list[str]:
    """Finds a package without importing it, or those above it."""
    top, *rest = name.split(".")
    spec = find_spec(top) if top else None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    for part in rest:
        folders = [os.path.join(folder, part) for folder in folders]
    return [folder for folder in folders if os.path.isdir(folder)]


def plugin_folders() -> list[str]:
    """The folders of the packages that entry points in the group `tenon.plugins` name."""
    folders = []
    for entry in sorted(entry_points(group="tenon.plugins"), key=lambda entry: entry.name):
        found = _package_folders(entry.value)
        if not found:
            logging.getLogger("tenon").warning(
                "the entry point %r in tenon.plugins must name the package that holds the "
                "plugin's file, and %r is no installed package",
                entry.name,
                entry.value,
            )
        folders += found
    return folders


def _command_environment() -> dict[str, str]:
    """One in which the `tenon` command finds the plugins that Python finds."""
    folders = [*plugin_folders(), os.environ.get("TENON_PLUGIN_PATH", "")]
    path = ":".join(filter(None, folders))
    return {**os.environ, "TENON_PLUGIN_PATH": path} if path else dict(os.environ)


def main() -> None:
    """Becomes the `tenon` command."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    os.execve(_COMMAND, ["tenon", *sys.argv[1:]], _command_environment())
