"""The rows that run Tenon inside ONNX Runtime."""

import argparse
import random
import statistics
from collections.abc import Iterator
from functools import cache, partial

import onnxruntime
from cases import Case
from engines import register_provider
from harness import MODEL_FOLDER, Row, interleave
from models import LENGTH, ORT, TENON, TURN_SECONDS, error_of, judge, processes
from options import chosen

PROVIDER = "Provider"
TOKENS = 32
provider_name = cache(register_provider)


def placement(model: str) -> tuple[int, int, int]:
    """How many nodes the provider runs, in how many partitions, and how many it leaves."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.log_severity_level = 3
    path = MODEL_FOLDER / f"{model}.onnx"
    session = onnxruntime.InferenceSession(path, options, [provider_name()], enable_fallback=False)
    parts = session.get_provider_graph_assignment_info()
    ours = [len(part.get_nodes()) for part in parts if part.ep_name == provider_name()]
    return sum(ours), len(ours), sum(len(part.get_nodes()) for part in parts) - sum(ours)


def against_alone(work: str, times: dict[str, list[float]], note: str = "") -> Row:
    """The target is ONNX Runtime's time, plus the range of the middle half of its turns."""
    low, middle, high = statistics.quantiles(times[ORT], n=4)
    limit = round(1 + (high - low) / middle, 2)
    return Row(work, "ms", statistics.median(times[PROVIDER]), ORT, middle, limit, note)


def model_rows(case: Case, threads: int, rounds: int) -> Iterator[Row]:
    claimed, partitions, left = placement(case.model)
    engines = [PROVIDER, ORT] + [TENON] * (left == 0)
    with processes(engines, case.model, threads) as workers:
        peaks = {engine: w.first_result(1, LENGTH)["peak"] for engine, w in workers.items()}
        note = judge(case, PROVIDER, 1)
        for worker in workers.values():
            worker.ask("repeat", 0)
        turns = {engine: partial(w.ask, "repeat", TURN_SECONDS) for engine, w in workers.items()}
        times = {engine: taken["ms"] for engine, taken in interleave(turns, rounds, list).items()}
    if left:
        note += f"; {claimed} of {claimed + left} nodes" + f" in {partitions} parts" * (
            partitions > 1
        )
    yield against_alone(case.title, times, note)
    if TENON in times:
        own, alone = (statistics.median(times[engine]) for engine in (PROVIDER, TENON))
        yield Row("...", "ms", own, "Tenon alone", alone, 1.05)
    yield Row("... peak memory", "MiB", peaks[PROVIDER], ORT, peaks[ORT], 1.15)


def new_lengths(work: str, model: str, lengths: range, threads: int, rounds: int) -> Row:
    """No length comes twice. The engines take turns of four requests."""
    order = random.Random(0).sample(lengths, 4 * rounds)
    times: dict[str, list[float]] = {PROVIDER: [], ORT: []}
    with processes(list(times), model, threads) as workers:
        for worker in workers.values():
            worker.first_result(1, lengths.start - 1)
        error_of(PROVIDER, ORT, 1e-3)
        for start in range(0, len(order), 4):
            for engine, worker in workers.items():
                times[engine].append(worker.ask("serve", order[start : start + 4])["ms"] / 4)
    own, other = map(statistics.mean, times.values())
    return Row(work, "ms", own, ORT, other, 1)


def decoding(model: str, title: str, threads: int, rounds: int) -> Row:
    with processes([PROVIDER, ORT], model, threads) as workers:
        for worker in workers.values():
            worker.first_result(1, 16)
        turns = {engine: partial(w.ask, "decode", TOKENS) for engine, w in workers.items()}
        times = {engine: taken["ms"] for engine, taken in interleave(turns, rounds, list).items()}
    return against_alone(f"{title}, a token with a growing cache", times)


def rows(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    threads = max(options.threads)
    for case in chosen(options, "provider"):
        yield from model_rows(case, threads, rounds)
    if "minilm" in options.model:
        yield new_lengths("MiniLM, new lengths up to 64", "minilm", range(8, 65), threads, rounds)
        yield new_lengths("MiniLM, new lengths up to 512", "minilm", range(8, 513), threads, rounds)
    if "piper" in options.model:
        yield new_lengths("piper, new lengths up to 80", "piper", range(16, 81), threads, rounds)
    if "smollm2-q4" in options.model:
        yield decoding("smollm2", "SmolLM2-135M in float32", threads, rounds)
