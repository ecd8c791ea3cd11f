"""Runs the chosen groups of rows, and prints each row as it is measured."""

import ctypes
import shutil

import compiled
import decoding
import isolation
import limits
import models
import native
import neighbours
import own
import package
import provider
import report
from harness import BUILD, ROOT, Row
from options import CASES, parse

# The groups that mean nothing without a feature of the processor.
FEATURES = {"avx2": "avx512f", "bfloat16": "avx512_bf16"}


def onednn_version() -> str:
    library = ctypes.CDLL(str(BUILD / "lib/tenon/plugins/onednn.so"))
    library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
    return "oneDNN " + ".".join(map(str, library.dnnl_version()[:3]))


def page(machine: str, *tables: list[str]) -> str:
    return "\n".join([machine, *(line for table in tables for line in table)]) + "\n"


def publish(machine: str, tables: dict[str, list[str]]) -> None:
    report.publish(page(machine, tables.pop("provider")), ROOT / "docs/onnxruntime-speed.md")
    if tables:
        shutil.copyfile(BUILD / "performance.svg", ROOT / "docs/performance.svg")
        chart = "![Model times relative to the faster peer](performance.svg)\n\n"
        report.publish(chart + page(machine, *tables.values()), ROOT / "docs/performance.md")


def main() -> None:
    options = parse()
    share = 3 if options.quick else 1
    groups = {
        "calls": ("One-element float32 Add", lambda: native.calls(9 // share)),
        "hot": ("Hot kernels", lambda: native.hot(15 // share)),
        "trials": ("Trials and isolation", lambda: isolation.rows(9 // share)),
        "large": ("Large ops", lambda: native.large(options.large_threads, 15 // share)),
        "models": ("Models in float32", lambda: models.wide(options, 9 // share)),
        "aside": ("Models kept aside", lambda: models.float32(options, "aside", 9 // share)),
        "avx2": ("With only AVX2", lambda: models.avx2(options, 3 // share)),
        "batch": ("Models at batch 8", lambda: models.batched(options, 5 // share)),
        "int8": ("Models in int8", lambda: models.int8(options, 9 // share)),
        "bfloat16": ("Models in bfloat16", lambda: models.bfloat16(options, 9 // share)),
        "shipped": ("Float16 and speech", lambda: models.shipped(options, 9 // share)),
        "decoding": ("Decoding", lambda: decoding.rows(max(options.threads), 5 // share)),
        "own": ("Own code", lambda: own.rows(max(options.threads), 9 // share)),
        "opening": ("Opening a model", lambda: models.opening(options, 3 // share)),
        "lengths": ("Changing shapes", lambda: models.lengths(options, models.REQUESTS // share)),
        "shared": ("On two shared cores", lambda: neighbours.shared(5 // share)),
        "memory": ("Memory", lambda: neighbours.memory(models.REQUESTS // share)),
        "planning": ("Planning", lambda: native.planning(5 // share)),
        "python": ("From Python", lambda: package.rows(9 // share)),
        "pytorch": ("Under torch.compile", lambda: compiled.rows(9 // share)),
        "provider": ("Inside ONNX Runtime", lambda: provider.rows(options, 9 // share)),
    }
    machine = report.machine(onednn_version())
    tables: dict[str, list[str]] = {}
    charted: list[Row] = []
    print(machine)
    for group in options.groups:
        title, measure = groups[group]
        has_shares = group in CASES and group not in ("opening", "provider")
        can_run = group not in FEATURES or FEATURES[group] in limits.processor_flags()
        head = report.header(has_shares=has_shares) if can_run else [report.lack(FEATURES[group])]
        tables[group] = ["", f"### {title}", "", *head]
        print(*tables[group], sep="\n")
        for row in measure() if can_run else ():
            charted += [row] * (group in {"models", "aside"} and row.share is not None)
            tables[group].append(report.line(row, has_shares=has_shares))
            print(tables[group][-1], flush=True)
    if charted:
        report.draw(charted, BUILD / "performance.svg")
    (BUILD / "performance.md").write_text(page(machine, *tables.values()))
    if options.publish:
        publish(machine, tables)


if __name__ == "__main__":
    main()
