"""Writes the benchmark's rows as Markdown, and draws its chart."""

import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path

from harness import Row

PEERS = ("onnxruntime", "openvino", "apache-tvm-ffi", "torch", "llama_cpp_python")
BEGIN, END = "<!-- results begin -->\n", "<!-- results end -->\n"


def figure(value: float, unit: str) -> str:
    digits = 0 if value >= 100 or not unit else 1 if value >= 10 else 2
    return f"{value:,.{digits}f} {unit}".strip()


def header(*, has_shares: bool) -> list[str]:
    return [
        "| Work | Tenon | Against | Its figure | Ratio | Target |" + " Of the limit |" * has_shares,
        "|---|--:|---|--:|--:|---|" + "--:|" * has_shares,
    ]


def lack(feature: str) -> str:
    return f"Not measured: these rows need a processor with `{feature}`."


def line(row: Row, *, has_shares: bool) -> str:
    work = f"{row.work} ({row.note})" if row.note else row.work
    peer = ["", ""] if row.other is None else [figure(row.other, row.unit), f"{row.value:.2f}"]
    verdict = ""
    if row.limit is not None:
        verdict = f"{row.limit:g}: {'met' if row.value <= row.limit else '**missed**'}"
    share = ["" if row.share is None else f"{row.share:.0%}"] * has_shares
    cells = [work, figure(row.tenon, row.unit), row.against, *peer, verdict, *share]
    return f"| {' | '.join(cells)} |"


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
    """Tenon's time on each model, relative to the faster peer's."""
    import matplotlib
    from matplotlib.figure import Figure

    chart = Figure(figsize=(7.5, 1 + 0.22 * len(rows)), layout="constrained")
    axes = chart.subplots()
    bars = axes.barh([row.work for row in rows], [row.value for row in rows], color="#0072b2")
    axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="#999999")
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("Time over the faster of ONNX Runtime and OpenVINO (float32, batch 1)")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        chart.savefig(path, metadata={"Date": None})


def publish(text: str, page: Path) -> None:
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(before + BEGIN + text + END + rest.partition(END)[2])
