"""worker.py ENGINE MODEL THREADS: one engine with one model, in a process of its own. Each line of
input names a method of Worker and its arguments, in JSON, and is answered with one line."""

import json
import re
import statistics
import sys
import threading
import time
from pathlib import Path

import numpy as np
from engines import ENGINES
from harness import MODEL_FOLDER, ROOT, Figures

sys.path.append(str(ROOT / "scripts"))
from get_model import MODELS


def memory_mib(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def cut_speech(inputs: dict[str, np.ndarray], length: int) -> dict[str, np.ndarray]:
    """piper's inputs are always one sentence, so its beginning stands for a shorter one."""
    if "input_lengths" not in inputs:
        return inputs
    lengths = np.minimum(inputs["input_lengths"], length)
    return inputs | {"input": inputs["input"][:, :length], "input_lengths": lengths}


class Worker:
    def __init__(self, engine: str, model: str, threads: str) -> None:
        self.engine = engine
        self.opener = ENGINES[engine]()
        self.path = str(MODEL_FOLDER / f"{model}.onnx")
        self.threads = int(threads)
        self.make_inputs = MODELS[model].inputs
        self.run = None
        self.inputs = {}

    def first_result(self, inputs: str, file: str) -> Figures:
        """Opens the model if need be, runs it on saved inputs, and saves the result."""
        self.inputs = dict(np.load(inputs))
        start = time.perf_counter()
        self.run = self.run or self.opener(self.path, self.threads)
        try:
            result = self.run(self.inputs)
        except RuntimeError as error:
            if "OpenVINO" not in self.engine:
                raise
            print(f"OpenVINO refuses {self.path}: {str(error)[-200:]}", file=sys.stderr)
            return {}
        elapsed = time.perf_counter() - start
        np.save(file, result)
        return {"ms": elapsed * 1e3, "peak": memory_mib("VmHWM")}

    def repeat(self, seconds: float) -> Figures:
        """The median and the mean time of as many runs as begin within that time."""
        times = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or not times:
            self.run(self.inputs)
            times.append(time.perf_counter() - start)
        return {"ms": statistics.median(times) * 1e3, "mean": statistics.mean(times) * 1e3}

    def serve(self, lengths: list[int], batch: int = 1) -> Figures:
        """The total time of one request of each length, and the memory after them."""
        requests = [cut_speech(self.make_inputs(batch, length), length) for length in lengths]
        start = time.perf_counter()
        for inputs in requests:
            self.run(inputs)
        return {"ms": (time.perf_counter() - start) * 1e3, "memory": memory_mib("VmRSS")}

    def decode(self, tokens: int) -> Figures:
        """The mean time of that many more tokens in a session, as its cache grows."""
        session = self.run.session
        names = [port.name.replace("present", "past_key_values") for port in session.get_outputs()]
        start = time.perf_counter()
        for _ in range(tokens):
            logits, *cache = session.run(None, self.inputs)
            length = cache[0].shape[2]
            self.inputs = dict(zip(names[1:], cache, strict=True)) | {
                "input_ids": logits[:, -1:].argmax(-1),
                "attention_mask": np.ones((1, length + 1), np.int64),
                "position_ids": np.full((1, 1), length),
            }
        return {"ms": (time.perf_counter() - start) * 1e3 / tokens}

    def on_threads(self, count: int, at_once: bool) -> Figures:
        """The memory after that many threads have each run it once, while they are still there."""
        turn = threading.Semaphore(count if at_once else 1)
        gathered = threading.Barrier(count + 1)

        def serve() -> None:
            gathered.wait()
            with turn:
                self.run(self.inputs)
            gathered.wait()
            gathered.wait()

        for _ in range(count):
            threading.Thread(target=serve).start()
        gathered.wait()
        gathered.wait()
        memory = memory_mib("VmRSS")
        gathered.wait()
        return {"memory": memory}

    def idle(self) -> Figures:
        """The processor time that each other thread takes after a run."""
        self.run(self.inputs)
        start = time.process_time()
        time.sleep(0.2)
        return {"ms": (time.process_time() - start) * 1e3 / max(1, self.threads - 1)}


def answer_requests(worker: Worker) -> None:
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)


if __name__ == "__main__":
    answer_requests(Worker(*sys.argv[1:]))
