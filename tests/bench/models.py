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
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import limits
import numpy as np
from cases import Case
from harness import BUILD, HERE, ROOT, Figures, Row, interleave
from options import chosen

sys.path.append(str(ROOT / "scripts"))
from get_model import MODELS

TENON, ORT, VINO = "Tenon", "ONNX Runtime", "OpenVINO"
TENON_BFLOAT16, VINO_BFLOAT16 = "Tenon in bfloat16", "OpenVINO in bfloat16"
LENGTH = 128
TURN_SECONDS = 0.15
REQUESTS = 500
ONLY_AVX2 = {"DNNL_MAX_CPU_ISA": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


@cache
def saved_inputs(model: str, batch: int, length: int) -> Path:
    """They are made here, so that a worker's memory has none of the tools for that."""
    path = BUILD / f"inputs-{model}-{batch}-{length}.npz"
    np.savez(path, **MODELS[model].inputs(batch, length))
    return path


class Process(contextlib.AbstractContextManager):
    """A worker. It is stopped between its turns, so that its threads cannot spin in another's."""

    program = "worker.py"

    def __init__(self, engine: str, model: str, threads: int, **settings: str) -> None:
        self.engine, self.model = engine, model
        self.file = BUILD / f"{engine}.npy"
        self.process = subprocess.Popen(
            [sys.executable, HERE / self.program, engine, model, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **settings},
        )

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, *request: object) -> Figures:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer and self.engine.startswith(VINO) and request[0] == "first_result":
            print(f"OpenVINO crashes on {self.model}", file=sys.stderr)
            return {}
        if not answer:
            raise SystemExit(f"{self.engine} failed on {self.model}")

        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def first_result(self, batch: int, length: int, inputs_of: str = "") -> Figures:
        """Empty if OpenVINO cannot run the model."""
        inputs = saved_inputs(inputs_of or self.model, batch, length)
        return self.ask("first_result", str(inputs), str(self.file))


@contextlib.contextmanager
def processes(
    engines: list[str], model: str, threads: int, **settings: str
) -> Iterator[dict[str, Process]]:
    with contextlib.ExitStack() as stack:
        yield {e: stack.enter_context(Process(e, model, threads, **settings)) for e in engines}


def result_of(engine: str) -> np.ndarray:
    return np.load(BUILD / f"{engine}.npy")


def error_of(engine: str, against: str, tolerance: float = 1e-4) -> float:
    """The largest difference between two saved results, as a fraction of the largest value."""
    got, wanted = result_of(engine), result_of(against)
    error = float(np.abs(got - wanted).max() / np.abs(wanted).max())
    if got.shape != wanted.shape or not error <= tolerance:
        raise SystemExit(f"{engine} differs from {against} by {error:.1e}")
    return error


def judge(case: Case, engine: str, batch: int) -> str:
    """One rounding that tips changes all after it. So a quantised model is held to the distance
    that ONNX Runtime keeps from the float32 one."""
    if not case.original:
        return f"error {error_of(engine, ORT, case.tolerance):.0e}"
    own, other = result_of(engine), result_of(ORT)
    is_decoder = case.model.startswith("smollm2")  # whose plain export takes positions as well
    with Process(ORT, case.original, 2) as worker:
        worker.first_result(batch, LENGTH, case.original if is_decoder else case.model)
    ratio = float(np.linalg.norm(own - result_of(ORT)) / np.linalg.norm(other - result_of(ORT)))
    if not ratio <= 1.25:
        raise SystemExit(f"{case.model} errs {ratio:.2f} times as much as in ONNX Runtime")
    return f"{ratio:.2f} of its error"


def on_threads(name: str, threads: int) -> str:
    return f"{name}, {threads} thread{'s' * (threads > 1)}"


@dataclass(frozen=True)
class Result:
    """Each engine's time on one case. The first engine is Tenon."""

    work: str
    times: dict[str, float]
    note: str
    share: float

    @property
    def own(self) -> float:
        return next(iter(self.times.values()))

    def against(self, peer: str, limit: float | None) -> Row:
        if peer not in self.times:
            return Row(self.work, "ms", self.own, note=self.note, share=self.share)
        return Row(self.work, "ms", self.own, peer, self.times[peer], limit, self.note, self.share)

    def against_faster(self, limit: float | None) -> Row:
        return self.against(min(list(self.times)[1:], key=self.times.__getitem__), limit)


def race(
    options: argparse.Namespace,
    group: str,
    engines: list[str],
    rounds: int,
    batch: int = 1,
    **settings: str,
) -> Iterator[Result]:
    """ONNX Runtime gives the right result, whether or not it is timed."""
    for case in chosen(options, group):
        for threads in options.threads:
            everyone = list(dict.fromkeys([*engines, ORT]))
            with processes(everyone, case.model, threads, **settings) as workers:
                able = [e for e, worker in workers.items() if worker.first_result(batch, LENGTH)]
                note = judge(case, engines[0], batch)
                timed = [engine for engine in engines if engine in able]
                note += "; OpenVINO fails" * (timed != engines)
                for engine in timed:  # ONNX Runtime lays out its memory in the second run
                    workers[engine].ask("repeat", 0)
                turns = {e: partial(workers[e].ask, "repeat", TURN_SECONDS) for e in timed}
                times = {e: figures["ms"] for e, figures in interleave(turns, rounds).items()}
            products = limits.multiply_adds(case.model, saved_inputs(case.model, batch, LENGTH))
            least = limits.least_ms(products, case.arithmetic, threads, only_avx2=bool(settings))
            work = case.title if options.threads == [2] else on_threads(case.title, threads)
            yield Result(work, times, note, least / times[engines[0]])


def mean_row(rows: list[Row], against: str, limit: float | None) -> Row:
    own = statistics.geometric_mean(row.tenon for row in rows)
    other = statistics.geometric_mean(row.other for row in rows)
    return Row("Geometric mean", "ms", own, against, other, limit)


def mean_against(results: list[Result], peer: str) -> Iterator[Row]:
    """Over the models that the peer could run, if there are any."""
    if rows := [result.against(peer, None) for result in results if peer in result.times]:
        yield mean_row(rows, peer, None)


def float32(options: argparse.Namespace, group: str, rounds: int) -> Iterator[Row]:
    results = []
    for result in race(options, group, [TENON, ORT, VINO], rounds):
        results.append(result)
        yield result.against_faster(1.05)
    if not results:
        return
    yield mean_row([result.against_faster(None) for result in results], "the faster", 0.85)
    for peer in ORT, VINO:
        yield from mean_against(results, peer)


def wide(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    yield from float32(options, "models", rounds)
    with Process(TENON, options.model[0], 2) as worker:
        worker.first_result(1, LENGTH)
        spin = interleave({TENON: partial(worker.ask, "idle")}, 3)[TENON]["ms"]
    yield Row("An idle thread spins for", "ms", spin, limit=20)


def avx2(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    """ONNX Runtime has no setting that keeps it to AVX2."""
    results = []
    for result in race(options, "avx2", [TENON, VINO], rounds, **ONLY_AVX2):
        results.append(result)
        yield result.against(VINO, None)
    yield from mean_against(results, VINO)


def batched(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for result in race(options, "batch", [TENON, ORT], rounds, batch=8):
        yield result.against(ORT, 1)


def int8(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for result in race(options, "int8", [TENON, ORT, VINO], rounds):
        yield result.against(ORT, 0.8)
        if VINO in result.times:
            yield Row(result.work, "ms", result.own, VINO, result.times[VINO], 1.1)


def bfloat16(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for result in race(options, "bfloat16", [TENON_BFLOAT16, VINO_BFLOAT16], rounds):
        yield result.against(VINO_BFLOAT16, 1.1)


def shipped(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for result in race(options, "shipped", [TENON, ORT, VINO], rounds):
        yield result.against_faster(0.9)


def open_once(engine: str, model: str, threads: int) -> Figures:
    with Process(engine, model, threads) as worker:
        return worker.first_result(1, LENGTH)


def opening(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    for case in chosen(options, "opening"):
        turns = {e: partial(open_once, e, case.model, max(options.threads)) for e in (TENON, ORT)}
        own, other = interleave(turns, rounds).values()
        judge(case, TENON, 1)
        yield Row(f"{case.title}: first result", "ms", own["ms"], ORT, other["ms"], 1)
        yield Row(f"{case.title}: peak memory", "MiB", own["peak"], ORT, other["peak"], 1)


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
