"""Makes every small change that a fixed set of operators allows in a C file's functions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

# clang-format puts spaces around a binary operator, which tells it from a unary one.
BINARY = {
    "<": ["<=", ">"],
    "<=": ["<"],
    ">": [">=", "<"],
    ">=": [">"],
    "==": ["!="],
    "!=": ["=="],
    "+": ["-"],
    "-": ["+"],
    "*": ["+"],
    "/": ["*"],
    "%": ["/"],
    "+=": ["-=", "="],
    "*=": ["="],
    "/=": ["*="],
    "&&": ["||"],
    "||": ["&&"],
}
OPERATOR = re.compile(r"(?<= )[-+*/%<>=!&|]+(?= |$)")
INTEGER = re.compile(r"(?<![\w.])\d+(?![\w.])")
NEGATION = re.compile(r"!(?!=)")
# An offset, a stride or a step becomes that of a dense tensor at the start of its memory.
PLACE = re.compile(
    r"(?<![\w>.&])(?:[\w\[\]]+(?:->|\.))*(offset\b|(?:offsets|steps|strides)\[\w+\])"
)
STATEMENT = re.compile(
    r"^\s+(?!return|break|continue|const )[*\w][\w.>\[\]* +-]*?(\(| [-+*/]?= ).*;$"
)
DECLARATION = re.compile(r"^\s+(struct |union )?\w+ \**\w+(\[\w*\])? = ")
OPAQUE = re.compile(r'"(\\.|[^"\\])*"|\'.\'|//.*')
FUNCTION = re.compile(r"^\w[^(=]*?(\w+)\(")
# These are of a schema or a manifest, and are neither kernels nor device functions.
LEFT_OUT = re.compile(r"^(infer|decompose|start|stop)")


@dataclass(frozen=True)
class Mutant:
    name: str  # stays the same when other lines change
    line: int  # from 0
    text: str  # of that line


def _changes(line: str) -> Iterator[str]:
    code = OPAQUE.sub(lambda found: "\0" * len(found[0]), line)

    def put(found: re.Match[str], text: str) -> str:
        return line[: found.start()] + text + line[found.end() :]

    for found in OPERATOR.finditer(code):
        yield from (put(found, other) for other in BINARY.get(found[0], []))
    for found in INTEGER.finditer(code):
        yield put(found, str(int(found[0]) + 1))
    for found in NEGATION.finditer(code):
        yield put(found, "")
    for found in PLACE.finditer(code):
        yield put(found, "0" if found[1].startswith("offset") else "1")
    if STATEMENT.match(code) and not DECLARATION.match(code):
        yield ""


def _body_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line within a function, by its number, with the function's name."""
    function = ""
    is_inside = False
    for number, line in enumerate(lines):
        if is_inside and line != "}":
            yield number, function
        elif is_inside:
            function, is_inside = "", False
        elif found := FUNCTION.match(line):
            function = found[1]
        if function and line.endswith(") {"):
            is_inside = True
        elif not is_inside and line.endswith(";"):
            function = ""


def mutants_of(path: str, lines: list[str]) -> Iterator[Mutant]:
    seen: Counter[str] = Counter()
    for number, function in _body_lines(lines):
        if LEFT_OUT.match(function):
            continue
        for text in _changes(lines[number]):
            name = f"{path} {function}: {text.strip() or 'without ' + lines[number].strip()}"
            seen[name] += 1
            yield Mutant(name if seen[name] == 1 else f"{name} #{seen[name]}", number, text)
