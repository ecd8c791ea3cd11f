"""compiled_worker.py ENGINE MODEL THREADS: as worker.py, for a PyTorch model."""

import sys
import time

import numpy as np
import torch
from harness import BUILD, ROOT, Figures
from worker import Worker, answer_requests

sys.path[:0] = [str(BUILD / "python"), str(ROOT / "tests/python")]
import published  # noqa: E402

# More tokens than a graph keeps plans, so each is planned anew, as in a first conversation.
PROMPT, TOKENS = 32, 72


class TorchWorker(Worker):
    def __init__(self, engine: str, model: str, threads: str) -> None:
        torch.set_num_threads(int(threads))
        torch.set_grad_enabled(False)
        self.engine, self.generates = engine, model == "smollm2"
        self.model, self.inputs = published.load(model, PROMPT if self.generates else 128)

    def run(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        if self.generates:
            return torch.cat(published.generate(self.model, inputs, TOKENS).logits)
        return self.model(**inputs)[0]

    def compile(self) -> None:
        if self.engine == "Inductor":
            self.model.forward = torch.compile(self.model.forward)
        elif self.engine != "eager":
            from tenon.torch import backend

            options = {"backend": "onednn", "fallback": False, "freeze": self.engine == "frozen"}
            self.model.forward = torch.compile(self.model.forward, backend=backend, options=options)

    def first_result(self, file: str) -> Figures:
        start = time.perf_counter()
        self.compile()
        result = self.run(self.inputs)
        elapsed = time.perf_counter() - start
        np.save(file, result.numpy())
        return {"ms": elapsed * 1e3}


if __name__ == "__main__":
    answer_requests(TorchWorker(*sys.argv[1:]))
