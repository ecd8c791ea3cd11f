"""Prints a line for each of the built command's options, JSON members or flags."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

BUILD = Path(os.environ["TENON_BUILD_DIR"]).resolve()
EXAMPLE = Path(__file__).resolve().parents[3] / "examples/model"
MODEL = [EXAMPLE / "shapes.onnx", "-i", EXAMPLE / "sample.npy", "--backend", "onednn"]

# Between them, these fill every array and show every type that a member can have.
REPORTS = [
    ["list"],
    ["inspect", BUILD / "lib/tenon/plugins/reference.so"],
    ["doctor"],
    ["call", "Constant", "-a", "value_floats=1,nan"],
    ["call", "Constant", "-a", "value_ints=1"],
    ["run", *MODEL, "--explain"],
    ["bench", *MODEL, "--runs", "1"],
    ["check", "--backend", "reference", "--case", "Abs/0"],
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


def tenon(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        # The folder that is missing gives `doctor` a problem to report.
        variables = os.environ | {"TENON_PLUGIN_PATH": f"{folder}/absent"}
        command = [BUILD / "bin/tenon", *arguments]
        return subprocess.check_output(command, cwd=folder, env=variables, text=True)


def commands():
    return re.findall(r"^  (\w+) ", tenon("--help"), re.MULTILINE)


def options():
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


def reports():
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


def flags():
    for flag in json.loads(tenon("list", "--json"))["flags"]:
        yield f"{flag['name']}: {flag['type']}, {flag['variable']}"


if __name__ == "__main__":
    print(*{"options": options, "json": reports, "flags": flags}[sys.argv[1]](), sep="\n")
