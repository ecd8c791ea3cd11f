"""The rows that share the cores with other processes, and those that count memory."""

import contextlib
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import Figures, Row, interleave
from models import ORT, REQUESTS, TENON, Process, error_of

TURN_SECONDS = 1
THREADS = 64


@contextlib.contextmanager
def two_cores() -> Iterator[None]:
    """Keeps the processes that start meanwhile on two processors."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def busy_program() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def serve_together(workers: list[Process]) -> Figures:
    """The mean time of a request, while all of them serve at once."""
    with ThreadPoolExecutor(len(workers)) as pool:
        answers = pool.map(lambda worker: worker.ask("repeat", TURN_SECONDS), workers)
        return {"ms": statistics.mean(answer["mean"] for answer in answers)}


def contend(work: str, count: int, rounds: int) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        teams = {
            engine: [stack.enter_context(Process(engine, "minilm", 2)) for _ in range(count)]
            for engine in (TENON, ORT)
        }
        for length in (16, 128):
            for worker in (*teams[TENON], *teams[ORT]):
                worker.first_result(1, length)
                worker.ask("repeat", 0)
            error_of(TENON, ORT)
            turns = {engine: partial(serve_together, team) for engine, team in teams.items()}
            own, other = interleave(turns, rounds).values()
            yield Row(f"MiniLM, {length} tokens, {work}", "ms", own["ms"], ORT, other["ms"], 1)


def shared(rounds: int) -> Iterator[Row]:
    with two_cores():
        yield from contend("three processes", 3, rounds)
        with busy_program():
            yield from contend("beside a busy program", 1, rounds)


def memory_after(engine: str, *requests: list[object]) -> float:
    with Process(engine, "minilm", 2) as worker:
        worker.first_result(1, 128)
        return [worker.ask(*request) for request in requests][-1]["memory"]


def memory(count: int) -> Iterator[Row]:
    lengths = random.Random(0).sample(range(8, 8 + REQUESTS), count)
    cases: dict[str, list[list[object]]] = {
        f"{count} different lengths": [["serve", lengths]],
        f"{THREADS} threads have each run it, in turn": [["on_threads", THREADS, False]],
        f"{THREADS} threads have each run it, at once": [["on_threads", THREADS, True]],
        "a batch of 32, and then 2,000 small requests": [
            ["serve", [256], 32],
            ["serve", [16] * 2000],
        ],
    }
    for work, requests in cases.items():
        own, other = (memory_after(engine, *requests) for engine in (TENON, ORT))
        yield Row(f"MiniLM, after {work}", "MiB", own, ORT, other, 1)
