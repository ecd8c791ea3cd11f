"""Refuses a sub-interpreter, before NumPy can fail there less clearly."""

from . import _core

_core.require_main_interpreter()
