"""widened.py PROMISED ACTUAL: prints the package's broken promises, and fails if there are any.

A promise is a line that must still be there. One that states a type is also kept by a wider type:
a Literal with more values, or a union with more members, at any depth.
"""

import ast
import sys
from pathlib import Path


def arguments(subscript):
    inside = subscript.slice
    return inside.elts if isinstance(inside, ast.Tuple) else [inside]


def members(node):
    """The alternatives that a type stands for."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return members(node.left) + members(node.right)
    form = ast.unparse(node.value) if isinstance(node, ast.Subscript) else None
    if form == "Literal":
        return arguments(node)
    if form in ("Union", "Optional"):
        found = [member for each in arguments(node) for member in members(each)]
        return found if form == "Union" else [*found, ast.Constant(None)]
    return [node]


def matches(new, old):
    if not (isinstance(new, ast.Subscript) and isinstance(old, ast.Subscript)):
        return ast.dump(new) == ast.dump(old)
    return (
        ast.dump(new.value) == ast.dump(old.value)
        and len(arguments(new)) == len(arguments(old))
        and all(map(covers, arguments(new), arguments(old)))
    )


def covers(new, old):
    return all(any(matches(each, wanted) for each in members(new)) for wanted in members(old))


def widens(line, promise):
    (name, _, new), (promised_name, _, old) = line.partition(": "), promise.partition(": ")
    try:
        return name == promised_name and covers(
            ast.parse(new, mode="eval").body, ast.parse(old, mode="eval").body
        )
    except SyntaxError:  # it states no type
        return False


def broken(promises, lines):
    missing = sorted(set(promises) - set(lines))
    return [promise for promise in missing if not any(widens(line, promise) for line in lines)]


if __name__ == "__main__":
    found = broken(*(Path(path).read_text().splitlines() for path in sys.argv[1:3]))
    sys.stdout.writelines(f"{promise}\n" for promise in found)
    sys.exit(1 if found else 0)
