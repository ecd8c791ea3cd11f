"""What the groups of rows share: the built tree, interleaved rounds, and a row of the table."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build/bench"

MODEL_FOLDER = Path(os.environ.get("TENON_MODELS", "."))

Figures = dict[str, float]


@dataclass(frozen=True)
class Row:
    """Tenon's figure beside another. `limit` is the target for their ratio, or for Tenon's own
    figure if there is no other."""

    work: str
    unit: str
    tenon: float
    against: str = ""
    other: float | None = None
    limit: float | None = None
    note: str = ""
    share: float | None = None  # of the machine's limit that Tenon reaches

    @property
    def value(self) -> float:
        return self.tenon if self.other is None else self.tenon / self.other


def program(name: str) -> Path:
    return BUILD / "tests/bin" / f"bench_{name}"


def run_together(*commands: list[object]) -> Figures:
    """Runs programs at once, and averages the figures that they print."""
    processes = [
        subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE)
        for command in commands
    ]
    outputs = [process.communicate()[0] for process in processes]
    for process in processes:
        if process.returncode != 0:
            raise SystemExit(f"{process.args!r} failed")
    results = [json.loads(output) for output in outputs]
    return {key: statistics.mean(result[key] for result in results) for key in results[0]}


def command(*words: object) -> Callable[[], Figures]:
    return lambda: run_together(list(words))


def interleave(
    contenders: Mapping[str, Callable[[], Figures]],
    rounds: int,
    pick: Callable[[list[float]], Any] = statistics.median,
) -> dict[str, dict[str, Any]]:
    """Gives each a turn in every round, in alternating order, and picks from its turns' figures."""
    turns: dict[str, list[Figures]] = {name: [] for name in contenders}
    for index in range(rounds):
        for name in list(contenders)[:: -1 if index % 2 else 1]:
            turns[name].append(contenders[name]())
    return {
        name: {key: pick([turn[key] for turn in taken]) for key in taken[0]}
        for name, taken in turns.items()
    }
