"""The rows of torch.compile: Tenon against eager mode, and against Inductor with freezing."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import BUILD, Row, interleave
from models import Process

EAGER, DEFAULT, FROZEN, INDUCTOR = ENGINES = "eager", "default", "frozen", "Inductor"
MODELS = {
    "resnet50": "ResNet-50",
    "vit": "ViT",
    "bert": "BERT",
    "smollm2": "SmolLM2, generating 72 tokens",
}
TURN_SECONDS = 0.6
MOST_ERROR = 1e-4  # over the largest output


class TorchProcess(Process):
    program = "compiled_worker.py"


def measure(model: str, rounds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Each engine's first call, with empty caches, and its warm time."""
    with contextlib.ExitStack() as stack:
        workers, first = {}, {}
        for engine in ENGINES:
            settings = {
                "TORCHINDUCTOR_CACHE_DIR": (
                    cache := stack.enter_context(tempfile.TemporaryDirectory())
                ),
                "TMPDIR": cache,  # where Inductor keeps its precompiled headers
                "TORCHINDUCTOR_FREEZING": str(int(engine == INDUCTOR)),
            }
            workers[engine] = stack.enter_context(TorchProcess(engine, model, 2, **settings))
            first[engine] = workers[engine].ask("first_result", str(workers[engine].file))["ms"]
            found, wanted = (np.load(BUILD / f"{each}.npy") for each in (engine, EAGER))
            if not np.abs(found - wanted).max() <= MOST_ERROR * np.abs(wanted).max():
                raise SystemExit(f"{engine} is wrong on {model}")
        turns = {name: partial(each.ask, "repeat", TURN_SECONDS) for name, each in workers.items()}
        return first, {name: figures["ms"] for name, figures in interleave(turns, rounds).items()}


def rows(rounds: int) -> Iterator[Row]:
    times = []
    for model, title in MODELS.items():
        first, warm = measure(model, rounds)
        times.append(warm)
        yield Row(title, "ms", warm[DEFAULT], "eager mode", warm[EAGER], 1)
        yield Row("... frozen", "ms", warm[FROZEN], "eager mode", warm[EAGER])
        yield Row("... frozen", "ms", warm[FROZEN], "Inductor", warm[INDUCTOR])
        slower = max(first[DEFAULT], first[FROZEN])
        yield Row("... first call", "s", slower / 1e3, "Inductor", first[INDUCTOR] / 1e3, 0.25)
    mean = {name: statistics.geometric_mean(each[name] for each in times) for name in ENGINES}
    yield Row("Geometric mean, frozen", "ms", mean[FROZEN], "eager mode", mean[EAGER], 0.6)
    yield Row("Geometric mean, frozen", "ms", mean[FROZEN], "Inductor", mean[INDUCTOR], 0.9)
