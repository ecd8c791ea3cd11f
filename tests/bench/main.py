"""Runs the chosen groups of rows, and prints each row as it is measured."""

import ctypes
import shutil

import models
import native
import neighbours
import package
import report
from harness import BUILD, ROOT
from options import parse


def onednn_version() -> str:
    library = ctypes.CDLL(str(BUILD / "lib/tenon/plugins/onednn.so"))
    library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
    return "oneDNN " + ".".join(map(str, library.dnnl_version()[:3]))


def main() -> None:
    options = parse()
    share = 3 if options.quick else 1
    groups = {
        "calls": ("One-element float32 Add", lambda: native.calls(9 // share)),
        "hot": ("Hot kernels", lambda: native.hot(15 // share)),
        "large": ("Large ops", lambda: native.large(options.threads, 15 // share)),
        "models": ("Models at batch 1", lambda: models.single(options, 15 // share)),
        "batch": ("Models at batch 8", lambda: models.batched(options, 5 // share)),
        "bfloat16": ("Models in bfloat16", lambda: models.bfloat16(options, 5 // share)),
        "opening": ("Opening a model", lambda: models.opening(options, 5 // share)),
        "lengths": ("Changing shapes", lambda: models.lengths(options, models.REQUESTS // share)),
        "shared": ("On two shared cores", lambda: neighbours.shared(5 // share)),
        "memory": ("Memory", lambda: neighbours.memory(models.REQUESTS // share)),
        "planning": ("Planning", lambda: native.planning(5 // share)),
        "python": ("From Python", lambda: package.rows(9 // share)),
    }
    lines: list[str] = []

    def show(*new: str) -> None:
        lines.extend(new)
        print(*new, sep="\n", flush=True)

    show(report.machine(onednn_version()))
    for group in options.groups:
        title, measure = groups[group]
        show("", f"### {title}", "", *report.HEADER)
        rows = []
        for row in measure():
            rows.append(row)
            show(report.line(row))
        if group == "models":
            report.draw(rows, BUILD / "performance.svg")
    text = "\n".join(lines) + "\n"
    (BUILD / "performance.md").write_text(text)
    if options.publish:
        shutil.copyfile(BUILD / "performance.svg", ROOT / "docs/performance.svg")
        chart = "![Model times relative to ONNX Runtime](performance.svg)\n\n"
        report.publish(chart + text, ROOT / "docs/performance.md")


if __name__ == "__main__":
    main()
