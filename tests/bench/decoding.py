"""The rows of a decoder: a prompt, and each token after it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import decoders
import limits
from cases import DECODER
from harness import BUILD, HERE, MODEL_FOLDER, Figures, Row, interleave
from models import ORT, TENON, Process, judge, result_of, saved_inputs

PROMPT, TOKENS = 64, 32
PATH = MODEL_FOLDER / f"{DECODER.model}.onnx"


def time_tenon(threads: int) -> Figures:
    command = [BUILD / "bin/tenon", "bench", PATH, "--backend=onednn", f"--threads={threads}"]
    command += [f"--prompt={PROMPT}", f"--decode={TOKENS}", f"--runs={decoders.RUNS}", "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {key: report[key] for key in ("prompt_ms", "ms_per_token")}


def time_peer(peer: str, threads: int) -> Figures:
    """Empty if it crashes, as llama.cpp's AMX code has."""
    command = [sys.executable, HERE / "decoders.py", peer, *map(str, (threads, PROMPT, TOKENS))]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode > 0:
        raise SystemExit(f"{peer} failed")
    return json.loads(done.stdout) if done.returncode == 0 else {}


def rows(threads: int, rounds: int) -> Iterator[Row]:
    for engine in TENON, ORT:
        with Process(engine, DECODER.model, threads) as worker:
            worker.first_result(1, 128)
    note = judge(DECODER, TENON, 1)
    if not decoders.GGUF.exists():
        decoders.write_gguf(decoders.GGUF)
    peers = {peer: partial(time_peer, peer, threads) for peer in decoders.PEERS}
    peers = {peer: turn for peer, turn in peers.items() if turn()}
    times = interleave({TENON: partial(time_tenon, threads), **peers}, rounds)
    tokens = result_of(TENON).shape[1]
    weights = limits.multiply_adds(DECODER.model, saved_inputs(DECODER.model, 1, 128)) / tokens
    least = {
        "prompt_ms": limits.least_ms(PROMPT * weights, DECODER.arithmetic, threads),
        "ms_per_token": weights * (0.5 + 4 / 32) / limits.peaks(threads)["bytes"],  # with scales
    }
    works = {"prompt_ms": (f"A prompt of {PROMPT} tokens", 0.9), "ms_per_token": ("A token", 0.8)}
    for key, (work, target) in works.items():
        own = times[TENON][key]
        faster = min(peers, key=lambda peer, key=key: times[peer][key])
        yield Row(work, "ms", own, faster, times[faster][key], target, note, least[key] / own)
        for peer in peers:
            if peer != faster:
                yield Row(work, "ms", own, peer, times[peer][key])
