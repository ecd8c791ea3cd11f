"""Writes the benchmark's rows as Markdown, and draws its chart."""

import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path

from harness import Row

HEADER = ["| Work | Tenon | Against | Its figure | Ratio | Target |", "|---|--:|---|--:|--:|---|"]
PEERS = ("onnxruntime", "openvino", "apache-tvm-ffi", "torch")
BEGIN, END = "<!-- results begin -->\n", "<!-- results end -->\n"


def figure(value: float, unit: str) -> str:
    digits = 0 if value >= 100 or not unit else 1 if value >= 10 else 2
    return f"{value:,.{digits}f} {unit}".strip()


def line(row: Row) -> str:
    work = f"{row.work} ({row.note})" if row.note else row.work
    peer = ["", ""] if row.other is None else [figure(row.other, row.unit), f"{row.value:.2f}"]
    verdict = ""
    if row.limit is not None:
        verdict = f"{row.limit:g}: {'met' if row.value <= row.limit else '**missed**'}"
    return f"| {' | '.join([work, figure(row.tenon, row.unit), row.against, *peer, verdict])} |"


def machine(onednn: str) -> str:
    """One sentence on the hardware and the versions."""
    listing = subprocess.run(["lscpu"], capture_output=True, text=True, env={"LC_ALL": "C"}).stdout
    fields = dict(re.findall(r"^\s*([^:\n]+):\s+(.*)$", listing, re.MULTILINE))
    cpu = fields.get("Model name", platform.machine())
    family = f" (family {fields['CPU family']})" if "CPU family" in fields else ""
    kind = "virtual CPUs" if "Hypervisor vendor" in fields else "CPUs"
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    peers = ", ".join(f"{name} {installed[name]}" for name in PEERS if name in installed)
    count = len(os.sched_getaffinity(0))
    return f"Measured on {count} {kind} of {cpu}{family}, with {onednn}; {peers}."


def draw(rows: list[Row], path: Path) -> None:
    """Each engine's time on each model, relative to ONNX Runtime's."""
    import matplotlib
    from matplotlib.figure import Figure

    times: dict[str, dict[str, float]] = {}
    for row in rows:
        if row.other is not None:
            times.setdefault(row.work, {"Tenon": row.tenon})[row.against] = row.other
    chart = Figure(figsize=(7.5, 1.2 + 0.5 * len(times)), layout="constrained")
    axes = chart.subplots()
    colours = {"Tenon": "#0072b2", "OpenVINO": "#e69f00", "ONNX Runtime": "#999999"}
    for place, (engine, colour) in enumerate(colours.items()):
        ratios = [case[engine] / case["ONNX Runtime"] for case in times.values()]
        heights = [index + 0.28 * (place - 1) for index in range(len(times))]
        bars = axes.barh(heights, ratios, 0.26, color=colour, label=engine)
        labels = [figure(case[engine], "ms") for case in times.values()]
        axes.bar_label(bars, labels, padding=3, fontsize=7)
    axes.set_yticks(range(len(times)), list(times))
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("Time relative to ONNX Runtime (float32, batch 1; shorter is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        chart.savefig(path, metadata={"Date": None})


def publish(text: str, page: Path) -> None:
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(before + BEGIN + text + END + rest.partition(END)[2])
