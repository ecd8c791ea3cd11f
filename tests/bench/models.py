"""The rows that run published models."""

import argparse
import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import BUILD, HERE, Figures, Row, interleave

TENON, BFLOAT16, ORT, VINO = "Tenon", "Tenon in bfloat16", "ONNX Runtime", "OpenVINO"
# Each model's cases, by sequence length.
CASES = {
    "resnet18": {0: "ResNet-18"},
    "resnet50": {0: "ResNet-50"},
    "minilm": {16: "MiniLM, 16 tokens", 128: "MiniLM, 128 tokens"},
    "vit": {0: "ViT-base"},
}
TOLERANCE = 1e-4
TURN_SECONDS = 0.15
REQUESTS = 500


class Process(contextlib.AbstractContextManager):
    """A worker. It is stopped between its turns, so that its threads cannot spin in another's."""

    def __init__(self, engine: str, model: str, threads: int) -> None:
        self.engine = engine
        self.file = BUILD / f"{engine}.npy"
        self.process = subprocess.Popen(
            [sys.executable, HERE / "worker.py", engine, model, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, *request: object) -> Figures:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"{self.engine} failed")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def first_result(self, batch: int, length: int) -> Figures:
        return self.ask("first_result", batch, length, str(self.file))


@contextlib.contextmanager
def processes(engines: list[str], model: str, threads: int) -> Iterator[dict[str, Process]]:
    with contextlib.ExitStack() as stack:
        yield {engine: stack.enter_context(Process(engine, model, threads)) for engine in engines}


def error_of(engine: str, against: str) -> float:
    """The largest difference between two saved results, as a fraction of the largest value."""
    got, wanted = (np.load(BUILD / f"{name}.npy") for name in (engine, against))
    error = float(np.abs(got - wanted).max() / np.abs(wanted).max())
    if got.shape != wanted.shape or not error <= (1 if engine == BFLOAT16 else TOLERANCE):
        raise SystemExit(f"{engine} differs from {against} by {error:.1e}")
    return error


def on_threads(name: str, threads: int) -> str:
    return f"{name}, {threads} thread{'s' * (threads > 1)}"


def race(
    options: argparse.Namespace, engines: list[str], batch: int, rounds: int
) -> Iterator[tuple[str, dict[str, float], float]]:
    """For each case: its name, each engine's time, and the first one's error against the second."""
    for model in options.model:
        for threads in options.threads:
            with processes(engines, model, threads) as workers:
                for length, name in CASES[model].items():
                    for worker in workers.values():
                        worker.first_result(batch, length)
                        # ONNX Runtime lays out its memory for a shape in the second run.
                        worker.ask("repeat", 0)
                    errors = [error_of(engine, engines[1]) for engine in engines]
                    turns = {e: partial(w.ask, "repeat", TURN_SECONDS) for e, w in workers.items()}
                    times = {e: f["ms"] for e, f in interleave(turns, rounds).items()}
                    yield on_threads(name, threads), times, errors[0]


def single(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    every = []
    for work, times, error in race(options, [TENON, ORT, VINO], 1, rounds):
        yield Row(work, "ms", times[TENON], ORT, times[ORT], 1, f"error {error:.0e}")
        yield Row(work, "ms", times[TENON], VINO, times[VINO])
        every.append(times)
    means = {engine: statistics.geometric_mean(t[engine] for t in every) for engine in every[0]}
    yield Row("Geometric mean", "ms", means[TENON], ORT, means[ORT], 0.9)
    yield Row("Geometric mean", "ms", means[TENON], VINO, means[VINO], 1)
    with Process(TENON, options.model[0], 2) as worker:
        worker.first_result(1, 128)
        spin = interleave({TENON: partial(worker.ask, "idle")}, 3)[TENON]["ms"]
    yield Row("An idle thread spins for", "ms", spin, limit=20)


def batched(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for work, times, error in race(options, [TENON, ORT], 8, rounds):
        yield Row(work, "ms", times[TENON], ORT, times[ORT], 1, f"error {error:.0e}")


def bfloat16(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    widest = argparse.Namespace(model=options.model, threads=[max(options.threads)])
    for work, times, error in race(widest, [BFLOAT16, TENON], 1, rounds):
        yield Row(work, "ms", times[BFLOAT16], "float32", times[TENON], note=f"error {error:.0e}")


def open_once(engine: str, model: str, threads: int) -> Figures:
    with Process(engine, model, threads) as worker:
        return worker.first_result(1, 128)


def opening(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for model in options.model:
        turns = {e: partial(open_once, e, model, max(options.threads)) for e in (TENON, ORT)}
        own, other = interleave(turns, rounds).values()
        error_of(TENON, ORT)
        name = CASES[model][max(CASES[model])]
        yield Row(f"{name}: first result", "ms", own["ms"], ORT, other["ms"], 1)
        yield Row(f"{name}: peak memory", "MiB", own["peak"], ORT, other["peak"], 1)


def lengths(options: argparse.Namespace, count: int) -> Iterator[Row]:
    """No length comes twice. The engines take turns of ten requests."""
    order = random.Random(0).sample(range(8, 8 + REQUESTS), count)
    threads = max(options.threads)
    turns: dict[str, list[Figures]] = {TENON: [], ORT: []}
    with processes(list(turns), "minilm", threads) as workers:
        for worker in workers.values():
            worker.first_result(1, 7)
        error_of(TENON, ORT)
        for start in range(0, count, 10):
            for engine, worker in workers.items():
                turns[engine].append(worker.ask("serve", order[start : start + 10]))
    own, other = (sum(turn["ms"] for turn in taken) / count for taken in turns.values())
    work = on_threads(f"MiniLM, {count} new lengths from 8 to {7 + REQUESTS}", threads)
    yield Row(work, "ms", own, ORT, other, 1)
    memory = [turn["memory"] for turn in turns[TENON]]
    half = len(memory) // 2
    later, earlier = max(memory[half:]), max(memory[:half])
    yield Row("... memory in the second half", "MiB", later, "the first half", earlier, 1.05)
