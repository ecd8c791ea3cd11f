"""Prints a line for each of the built command's options, JSON members or flags."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

BUILD = Path(os.environ["TENON_BUILD_DIR"]).resolve()
EXAMPLE = Path(__file__).resolve().parents[3] / "examples/model"
MODEL = [EXAMPLE / "shapes.onnx", "-i", EXAMPLE / "sample.npy", "--backend", "onednn"]
WRONG = BUILD / "tests/fixtures/cli_wrong_relu.so"
ON_REFERENCE = [*MODEL[:-1], "reference"]
DECODER = BUILD / "tests/compat/surface/decoder.onnx"

# Between them, these fill every array and show every type that a member can have.
REPORTS = [
    ["list"],
    ["inspect", BUILD / "lib/tenon/plugins/reference.so"],
    ["doctor"],
    ["call", "Constant", "-a", "value_floats=1,nan"],
    ["call", "Constant", "-a", "value_ints=1"],
    ["run", *MODEL, "--explain"],
    ["run", *MODEL, "--profile"],
    ["coverage", *MODEL],
    ["compare", *MODEL],
    ["compare", *ON_REFERENCE, "--plugin", WRONG, "-o", "cases"],
    ["bench", *MODEL, "--runs", "1"],
    ["bench", "Relu", "float32:4", "--runs", "1", "--against", "reference"],
    ["bench", DECODER, "--prompt", "2", "--decode", "2", "--runs", "1"],
    ["check", "--backend", "reference", "--case", "Abs/0"],
    ["trial", BUILD / "lib/tenon/plugins/onednn.so", *MODEL, "--speedup", "0.01"],
    ["trial", WRONG, *ON_REFERENCE, "-o", "cases"],
    ["new", "acme"],
]
TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
OPTION = re.compile(r"^  (?:(-\w),|   ) (--[\w-]+) (\S*)", re.MULTILINE)

# Tried on each flag. More may be accepted later, but none fewer.
SPELLINGS = ["true", "false", "on", "off", "yes", "no", "TRUE", "0", "1"]
NUMBERS = [str(number) for number in (0, 1, 2**8, 2**12, 2**20, 2**31, 2**62)]
# The defaults that decide what happens, rather than how fast.
DEFAULTS = ["call.fallback", "cpu.pin", "graph.allow_newer_onnx", "onednn.bfloat16"]
DEFAULTS += [f"loader.{name}" for name in ("keep_previous", "private_copy", "probe")]
DEFAULTS += ["loader.probe_replacements", "reference.seed"]


def tenon(*arguments, **variables):
    with tempfile.TemporaryDirectory() as folder:
        # The folder that is missing gives `doctor` a problem to report.
        variables = os.environ | {"TENON_PLUGIN_PATH": f"{folder}/absent"} | variables
        command = [BUILD / "bin/tenon", *arguments]
        done = subprocess.run(command, cwd=folder, env=variables, text=True, stdout=subprocess.PIPE)
        assert done.returncode == (WRONG in arguments), command
        return done.stdout


def commands():
    return re.findall(r"^  (\w+) ", tenon("--help"), re.MULTILINE)


def exit_statuses():
    for arguments in ["list"], ["call", "Absent"], ["list", "--absent"], ["absent"]:
        result = subprocess.run([BUILD / "bin/tenon", *arguments], capture_output=True)
        yield f"{' '.join(arguments)}: exits with {result.returncode}"


def options():
    yield from exit_statuses()
    for command in commands():
        text = tenon(command, "--help")
        operands = re.match(r"Usage: tenon \w+ (.*?) ?\[OPTION\]", text)[1]
        yield f"{command}: takes {operands or 'no operand'}"
        for letter, name, value in OPTION.findall(text):
            for choice in value.split("|"):
                yield f"{command} {name}: takes {choice or 'no value'}"
            if letter:
                yield f"{command} {letter}: is {name}"


def members(path, value):
    yield path, TYPES[type(value)]
    if path == "run .placement":  # its keys are the names of backends
        for count in value.values():
            yield from members(f"{path}.*", count)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from members(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from members(f"{path}[]", item)


def words():
    """The values of the members that are enumerations."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.so").touch()
        shutil.copy(BUILD / "lib/tenon/plugins/reference.so", folder)
        variables = {"TENON_CPU_THREADS": "1", "TENON_PLUGIN_PATH": folder}
        listed = json.loads(tenon("list", "--json", "--flag", "cpu.pin=0", **variables))
    found = {("list", "plugins", "state"): listed, ("list", "folders", "origin"): listed}
    found |= {("list", "flags", "type"): listed, ("list", "flags", "origin"): listed}
    found["run", "nodes", "placement"] = json.loads(tenon("run", *MODEL, "--explain", "--json"))
    check = json.loads(tenon("check", "--backend", "reference", "--case", "Abs/0", "--json"))
    found["check", "cases", "outcome"] = check
    for (command, array, key), report in found.items():
        # Whether anything is detected, or skipped, depends on the machine.
        for word in {item[key] for item in report[array]} - {"detected", "skipped"}:
            yield f"{command} .{array}[].{key}: may be {word}"


def reports():
    yield from words()
    assert {arguments[0] for arguments in REPORTS} == set(commands()), "REPORTS lacks a command"
    types = defaultdict(set)
    for arguments in REPORTS:
        for path, name in members(f"{arguments[0]} ", json.loads(tenon(*arguments, "--json"))):
            types[path.strip()].add(name)
    types.pop("doctor .machine.cpu_features[]", None)  # a processor may have none
    # The two describe an output with the same code, and only `call` is given each kind of value.
    types["run .outputs[].first_values[]"] |= types["call .outputs[].first_values[]"]
    for path, names in types.items():
        yield f"{path}: {' or '.join(sorted(names))}"


def default_of(library, runtime, name):
    """As the library has it: the command has its own for the probe."""
    flags = ctypes.c_void_p()
    assert library.tn_list_flags(runtime, ctypes.byref(flags)) == 0
    library.tn_list_at.restype = ctypes.POINTER(ctypes.c_char_p)
    for index in range(library.tn_list_count(flags)):
        # A tn_flag_info, whose strings begin after its size and its type.
        found, _, value = library.tn_list_at(flags, ctypes.c_size_t(index))[1:4]
        if found.decode() == name:
            return value.decode()
    return None


def flags():
    library, runtime = ctypes.CDLL(BUILD / "lib/libtenon.so.1"), ctypes.c_void_p()
    assert library.tn_runtime_create(None, ctypes.byref(runtime)) == 0
    for name in DEFAULTS:
        yield f"{name}: defaults to {default_of(library, runtime, name)}"
    for flag in json.loads(tenon("list", "--json"))["flags"]:
        yield f"{flag['name']}: {flag['type']}, {flag['variable']}"
        for value in {"bool": SPELLINGS, "int": NUMBERS}.get(flag["type"], []):
            if library.tn_flag_set(runtime, flag["name"].encode(), value.encode()) == 0:
                yield f"{flag['name']}: accepts {value}"


if __name__ == "__main__":
    print(*{"options": options, "json": reports, "flags": flags}[sys.argv[1]](), sep="\n")
