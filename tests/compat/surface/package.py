"""Prints a line for each of the Python package's public names, and for each parameter."""

import importlib
import inspect
import re
import sys

import tenon
import tenon_tree

# The package makes the objects of all other classes, so their constructors may change.
CONSTRUCTED = (
    tenon.Attribute,
    tenon.Cancellation,
    tenon.GraphBuilder,
    tenon.Memory,
    tenon.Native,
    tenon.Port,
    tenon.TensorSpec,
    tenon.TrialPolicy,
)
PROTOCOLS = {
    "call",
    "enter",
    "exit",
    "len",
    "iter",
    "getitem",
    "setitem",
    "bool",
    "int",
    "float",
    "array",
    "dlpack",
    "dlpack_device",
}


def parameters(path, function):
    listed = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    required = []
    for position, each in enumerate(listed):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path}({'*' if each.kind == each.VAR_POSITIONAL else '**'}): any number"
            continue
        ways = {
            each.POSITIONAL_ONLY: f"at position {position}",
            each.POSITIONAL_OR_KEYWORD: f"at position {position} or by name",
            each.KEYWORD_ONLY: "by name",
        }
        default = "" if each.default is each.empty else f", default {each.default!r}"
        yield f"{path}({each.name}): {ways[each.kind]}{default}"
        required += [] if default else [each.name]
    # A new parameter without a default is no mere addition.
    yield f"{path}(): needs {', '.join(required) or 'nothing'}"


def is_public(name):
    return not name.startswith("_") or (name.startswith("__") and name.strip("_") in PROTOCOLS)


def members(path, owner):
    for name, kind in inspect.get_annotations(owner).items():
        if is_public(name):
            yield f"{path}.{name}: {re.sub(r'[a-z_]+[.]', '', inspect.formatannotation(kind))}"
    for base in owner.__mro__:
        own = base.__module__.startswith("tenon")
        for name, member in vars(base).items() if own else ():
            if not is_public(name) or name in inspect.get_annotations(base):
                continue
            if callable(member):
                yield from parameters(f"{path}.{name}", member)
            else:
                yield f"{path}.{name}: property"


def describe(path, value):
    if inspect.isclass(value):
        yield f"{path}: class"
        for base in value.__mro__[1:-1]:
            if base.__module__ == "builtins" or base.__name__ in tenon.__all__:
                yield f"{path}: derives from {base.__name__}"
        yield from members(path, value)
    if value in CONSTRUCTED or inspect.isfunction(value):
        yield from parameters(path, value)
    elif not inspect.isclass(value):
        yield f"{path}: {type(value).__name__}"


def surface():
    for name in *tenon.__all__, "__version__":
        yield from describe(f"tenon.{name}", getattr(tenon, name))
    yield from describe("tenon_tree.PREFIX", tenon_tree.PREFIX)
    # How every op spells its inputs, its attributes and its two extra parameters.
    yield from parameters("tenon.ops.Softmax", tenon.ops.Softmax)


def bridges():
    """The modules that need other packages."""
    for path in "tenon.onnx_backend", "tenon.onnxruntime", "tenon.torch":
        module = importlib.import_module(path)
        for name in module.__all__:
            yield from describe(f"{path}.{name}", getattr(module, name))


if __name__ == "__main__":
    print(*{"python": surface, "bridges": bridges}[sys.argv[1]](), sep="\n")
