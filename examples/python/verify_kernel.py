"""Verifies a plugin's float32 kernels against PyTorch: python verify_kernel.py PLUGIN.so"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tenon
import torch

Shapes = tuple[tuple[int, ...], ...]

UNARY: list[Shapes] = [((1,),), ((3, 17),), ((2, 5, 129),)]
BINARY: list[Shapes] = [((7,), (7,)), ((33, 65), (33, 65)), ((4, 1, 9), (5, 1))]
PRODUCTS: list[Shapes] = [((1, 1), (1, 1)), ((17, 33), (33, 9)), ((2, 8, 64), (64, 31))]

# Each op's counterpart, and the shapes to try. Add your own op here.
CASES: dict[str, tuple[Callable[..., Any], list[Shapes]]] = {
    "Relu": (torch.relu, UNARY),
    "Tanh": (torch.tanh, UNARY),
    "Sigmoid": (torch.sigmoid, UNARY),
    "Gelu": (torch.nn.functional.gelu, UNARY),
    "Softmax": (lambda x: torch.softmax(x, -1), UNARY),
    "Add": (torch.add, BINARY),
    "Mul": (torch.mul, BINARY),
    "MatMul": (torch.matmul, PRODUCTS),
}


def verify(kernel: tenon.KernelInfo, shapes: Shapes) -> tuple[str, str]:
    """The verdict on one case, and its detail."""
    op = tenon.op(kernel.op)
    inputs = [torch.randn(shape) for shape in shapes]
    # Another plugin's kernel may step in, and then a right answer would prove nothing.
    own = [each for each in op.explain(*inputs) if each.plugin == kernel.plugin]
    if not any(each.chosen for each in own):
        return "skip", "; ".join(each.reason for each in own)
    actual = torch.from_dlpack(op(*inputs)).double()
    expected = CASES[kernel.op][0](*(each.double() for each in inputs))
    close = torch.allclose(actual, expected, rtol=1e-4, atol=1e-5)
    return "ok" if close else "FAIL", f"largest error {(actual - expected).abs().max():.1e}"


def main() -> None:
    """Tries each of the plugin's kernels that has a counterpart."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path)
    path = parser.parse_args().plugin
    tenon.replace_plugin(path)  # an installed copy of it makes way
    names = {each.name for each in tenon.plugins() if Path(each.path).resolve() == path.resolve()}
    kernels = [each for each in tenon.kernels() if each.plugin in names and each.op in CASES]

    torch.manual_seed(0)
    verdicts = set()
    for kernel in {(each.op, each.backend): each for each in kernels}.values():
        for shapes in CASES[kernel.op][1]:
            with tenon.backend(kernel.backend):
                verdict, detail = verify(kernel, shapes)
            verdicts.add(verdict)
            print(f"{verdict:5} {kernel.op} on {kernel.backend}, {shapes}: {detail}")
    if "FAIL" in verdicts:
        sys.exit(1)
    if "ok" not in verdicts:
        sys.exit(f"{path} served none of the cases")


if __name__ == "__main__":
    main()
