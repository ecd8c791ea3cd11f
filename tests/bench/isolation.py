"""The rows of isolation and trials. Run by itself, it measures what sampling costs."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import BUILD, MODEL_FOLDER, ROOT, Figures, Row, command, interleave, program
from models import LENGTH, TENON, Process, result_of, saved_inputs

sys.path[:0] = [str(BUILD / "python"), str(ROOT / "scripts")]

MODELS = {"resnet50": "ResNet-50", "minilm": "MiniLM"}
ISOLATED = {"TENON_LOADER_ISOLATE": "onednn"}
TURN_SECONDS = 0.3
REQUESTS = 100
VERDICTS = ("promoted", "wrong", "slower", "crashed", "hung")


def small_call(rounds: int) -> Row:
    words = {"here": [], "isolated": [f"{name}={value}" for name, value in ISOLATED.items()]}
    sides = {side: command("env", *words[side], program("few_calls"), 1) for side in words}
    here, isolated = interleave(sides, rounds).values()
    added = (isolated["name"] - here["name"]) / 1000
    return Row("Added to a one-element Add by isolation", "µs", added, limit=25)


def model_turn(process: Process) -> Figures:
    time.sleep(0.05)  # a worker is not stopped with its application, so let its threads fall asleep
    return process.ask("repeat", TURN_SECONDS)


def isolated_model(model: str, rounds: int) -> Row:
    with Process(TENON, model, 2, **ISOLATED) as isolated, Process(TENON, model, 2) as here:
        results = []
        for process in isolated, here:
            process.first_result(1, LENGTH)
            results.append(result_of(TENON))
            maps = Path(f"/proc/{process.process.pid}/maps").read_text()
            if ("libdnnl" in maps) != (process is here):
                raise SystemExit("oneDNN is not in the process that it should be in")
        np.testing.assert_allclose(*results, atol=1e-5 * np.abs(results[1]).max())
        turns = {"isolated": partial(model_turn, isolated), "here": partial(model_turn, here)}
        own, other = interleave(turns, rounds).values()
    work = f"{MODELS[model]} on an isolated `onednn`"
    return Row(work, "ms", own["ms"], "not isolated", other["ms"], 1.1)


def time_sampling(inputs_file: str, rounds: str) -> Figures:
    """The candidate is the plugin in service, and never has samples enough for a verdict."""
    import tenon

    model = tenon.load_model(MODEL_FOLDER / "minilm.onnx")
    inputs = dict(np.load(inputs_file))
    judged = []

    def serve() -> Figures:
        times = []
        for _ in range(REQUESTS):
            start = time.perf_counter()
            model(**inputs).numpy()
            times.append(time.perf_counter() - start)
        return {"ms": float(np.median(times)) * 1e3}

    def serve_on_trial() -> Figures:
        policy = tenon.TrialPolicy(samples=1_000_000)
        with tenon.trial(BUILD / "lib/tenon/plugins/onednn.so", policy) as trial:
            figures = serve()
            judged.append(trial.status().agreed)
        return figures

    with tenon.backend("onednn", threads=1):
        model(**inputs)
        tried, alone = interleave({"tried": serve_on_trial, "alone": serve}, int(rounds)).values()
    return {"tried": tried["ms"], "alone": alone["ms"], "judged": sum(judged)}


def sampling(rounds: int) -> Row:
    figures = command(sys.executable, __file__, saved_inputs("minilm", 1, LENGTH), rounds)()
    if figures["judged"] == 0:
        raise SystemExit("the trial judged no sample")
    work = "MiniLM's median on 1 thread, during a trial"
    note = f"{figures['judged']:.0f} samples judged"
    return Row(work, "ms", figures["tried"], "without one", figures["alone"], 1.03, note)


def time_verdict(verdict: str, inputs: list[str], cases: str) -> Row:
    onednn = BUILD / "lib/tenon/plugins/onednn.so"
    candidate = onednn if verdict == "promoted" else BUILD / f"tests/fixtures/{verdict}_softmax.so"
    words = [BUILD / "bin/tenon", "trial", candidate, MODEL_FOLDER / "minilm.onnx", "--json"]
    words += ["-o", cases, *(f"--input={each}" for each in inputs)]
    start = time.perf_counter()
    report = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=False).stdout)
    seconds = time.perf_counter() - start
    if report["verdict"] != verdict:
        raise SystemExit(f"{candidate.name} is {report['verdict']}: {report['reason']}")
    return Row(f"`tenon trial` on MiniLM: {verdict}", "s", seconds, limit=120)


def rows(rounds: int) -> Iterator[Row]:
    from get_model import write_inputs

    yield small_call(rounds)
    for model in MODELS:
        yield isolated_model(model, rounds)
    yield sampling(rounds)
    inputs = write_inputs("minilm", BUILD, 1, LENGTH)
    with tempfile.TemporaryDirectory() as cases:
        for verdict in VERDICTS:
            yield time_verdict(verdict, inputs, cases)


if __name__ == "__main__":
    print(json.dumps(time_sampling(*sys.argv[1:])))
