"""Writes the static assertions of a baseline, from what clang makes of today's headers.

Usage: abi_assertions.py FOLDER INCLUDE_FOLDER...
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

PUBLIC = re.compile(r"(tn|TN)_")
SDK_HEADER = re.compile(r"tenon/(plugin\.h|sdk/\w+\.h)")
PRIVATE_STRUCTS = {"tn_pool", "tn_disk_cache"}
RISES = "TN_ABI_MINOR"

# What macros compute is compiled into plugins too.
ABI_SAMPLES = [
    "TN_DTYPE(3, 4, 2)",
    "TN_DTYPE_CODE(0x7abcdef3U)",
    "TN_DTYPE_BITS(0x7abcdef3U)",
    "TN_DTYPE_LANES(0x7abcdef3U)",
    "TN_DTYPE_SIZE(TN_DTYPE(0, 4, 3))",
    "TN_DTYPE_SIZE(TN_DTYPE(2, 32, 4))",
]
SDK_SAMPLES = ["TN_OVERRIDE_PRIORITY"]


class Headers:
    """The public declarations and macros of some headers."""

    def __init__(self, names: list[str], folders: list[str]) -> None:
        self.includes = "".join(f"#include <{name}>\n" for name in names)
        self.command = ["clang", "-xc", "-std=c11", "-D_GNU_SOURCE", *(f"-I{f}" for f in folders)]
        tree = self.clang(self.includes, "-fsyntax-only", "-Xclang", "-ast-dump=json")
        self.nodes: list[Node] = json.loads(tree)["inner"]
        definitions = self.clang(self.includes, "-E", "-dM")
        self.macros = dict(sorted(re.findall(r"#define ((?:tn|TN)_\w+)(.*)", definitions)))

    def clang(self, source: str, *options: str) -> str:
        return subprocess.check_output([*self.command, *options, "-"], input=source, text=True)

    def declared(self, kind: str) -> dict[str, Node]:
        nodes = self.nodes
        if kind == "EnumConstantDecl":
            nodes = [item for n in nodes if n["kind"] == "EnumDecl" for item in n["inner"]]
        return {n["name"]: n for n in nodes if n["kind"] == kind and is_public(n)}

    def fields(self) -> Iterator[tuple[str, Node]]:
        for node in filter(is_public, self.nodes):
            for field in node.get("inner", []):
                if field["kind"] == "FieldDecl":
                    yield node["name"], field

    def evaluate(self, expressions: list[str]) -> list[str]:
        """The values of integer constant expressions."""
        body = "".join(f'printf("%lld\\n", (long long)({text}));\n' for text in expressions)
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/values"
            source = f"{self.includes}#include <stdio.h>\nint main(void) {{\n{body}}}\n"
            self.clang(source, "-o", program)
            return subprocess.check_output([program], text=True).split()


def is_public(node: Node) -> bool:
    return PUBLIC.match(node.get("name", "")) is not None


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"])


def is_defined(macro: str) -> str:
    return f'#ifndef {macro}\n#error "{macro} is gone"\n#endif'


def values(headers: Headers, expressions: list[str]) -> Iterator[str]:
    for expression, value in zip(expressions, headers.evaluate(expressions), strict=True):
        yield f"NUMBER({expression}, {value});"


def member(owner: str, field: Node) -> str:
    """An array may grow, so only the type of its elements is held."""
    element, dimensions = re.subn(r"\[\d+\]", "", type_of(field))
    return f"MEMBER({owner}, {field['name']}{'[0]' * dimensions}, {element});"


def binary_interface(headers: Headers) -> Iterator[str]:
    macros = {name: text.strip() for name, text in headers.macros.items() if text[:1] == " "}
    numbers = [*headers.declared("EnumConstantDecl"), *ABI_SAMPLES]
    numbers += [name for name, text in macros.items() if text.isdigit() and name != RISES]
    strings = {name: text for name, text in macros.items() if text.startswith('"')}
    yield from values(headers, numbers)
    for name, value in strings.items():
        yield f"STRING({name}, {value});"
    for name, node in (headers.declared("TypedefDecl") | headers.declared("FunctionDecl")).items():
        yield f"TYPE({name}, {type_of(node)});"
    fields = list(headers.fields())
    offsets = headers.evaluate([f"offsetof({owner}, {field['name']})" for owner, field in fields])
    for (owner, field), offset in zip(fields, offsets, strict=True):
        yield f"FIELD({owner}, {field['name']}, {offset}, {type_of(field)});"
    yield from (is_defined(m) for m in headers.macros if m not in numbers and m not in strings)


def source_interface(sdk: Headers, abi: Headers) -> Iterator[str]:
    yield from values(sdk, SDK_SAMPLES)
    for kind in "EnumConstantDecl", "TypedefDecl":
        yield from (f"NAME({n});" for n in sdk.declared(kind) if n not in abi.declared(kind))
    for name, node in sdk.declared("FunctionDecl").items():
        yield f"TYPE({name}, {type_of(node)});"
    for owner, field in sdk.fields():
        if owner not in PRIVATE_STRUCTS and owner not in abi.declared("TypedefDecl"):
            yield member(owner, field)
    yield from (is_defined(macro) for macro in sdk.macros if macro not in abi.macros)


def write(path: Path, subject: str, headers: Headers, lines: Iterator[str]) -> None:
    top = f"// {subject} of this release, from scripts/record-abi. Never edit it.\n"
    top += '// clang-format off\n#include "../assertions.h"\n'
    path.write_text("\n".join([top, headers.includes, *lines, ""]))


def main() -> None:
    target, *folders = sys.argv[1:]
    names = sorted(str(h.relative_to(f)) for f in folders for h in Path(f).glob("tenon/**/*.h"))
    abi = Headers([n for n in names if not n.startswith(("tenon/plugin.", "tenon/sdk/"))], folders)
    sdk = Headers([name for name in names if SDK_HEADER.fullmatch(name)], folders)
    write(Path(target, "layout.c"), "The constants, types and layouts", abi, binary_interface(abi))
    write(Path(target, "sdk.c"), "The SDK's names", sdk, source_interface(sdk, abi))


if __name__ == "__main__":
    main()
