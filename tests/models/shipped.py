"""A model as people ship it agrees with ONNX Runtime on real inputs, on onednn and on the core ops.

The arguments are the model's name and the command that get_model.py printed for it.
"""

import os
import shlex
import sys

import numpy as np
from compare import BUILD, open_peer
from get_model import MODELS
from zoo import samples

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon

NEW_TOKENS = 12
CAPACITY = 64


def error_of(got, wanted):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (got.shape, wanted.shape)
    wanted = wanted.astype(np.float64)
    return np.abs(got - wanted).max() / np.abs(wanted).max() if wanted.size else 0


def run_once(path, inputs):
    wanted = open_peer(path).run(None, inputs)
    second = open_peer(path, optimize=True).run(None, inputs)
    print("peer's own spread", max(map(error_of, second, wanted)))
    model = tenon.load_model(path)
    for backend in "onednn", "core":
        with tenon.backend(backend, fallback=backend != "core"):
            got = model.run(inputs).values()
        print(backend, max(map(error_of, got, wanted)))


def decode_with_peer(path, inputs):
    """The logits of each greedy step."""
    peer = open_peer(path)
    feeds = dict(inputs)
    for _ in range(NEW_TOKENS):
        names = [output.name.replace("present", "past_key_values") for output in peer.get_outputs()]
        results = dict(zip(names, peer.run(None, feeds), strict=True))
        logits = results.pop("logits")
        yield logits
        feeds |= {name: value for name, value in results.items() if value.size}
        feeds["input_ids"] = logits[:, -1:].argmax(-1)
        if "attention_mask" in feeds:
            feeds["attention_mask"] = np.pad(feeds["attention_mask"], ((0, 0), (0, 1)), "edge")
        if "use_cache_branch" in feeds:
            feeds["use_cache_branch"] = np.array([True])
        for name in feeds.keys() & {"position_ids", "cache_position"}:
            feeds[name] = feeds[name][..., -1:] + 1


def decode(path, inputs):
    steps = list(decode_with_peer(path, inputs))
    model = tenon.load_model(path, cache_capacity=CAPACITY)
    print("fixed", "past_key_values.length" in model.ties)
    for backend in "onednn", "core":
        with tenon.backend(backend, fallback=backend != "core"):
            decoder = model.variables()
            feeds = {port.name: inputs[port.name] for port in decoder.inputs if not port.optional}
            import time

            for wanted in steps[: 12 if backend == "onednn" else 3]:
                t = time.time()
                logits = np.asarray(decoder(feeds))
                feeds["input_ids"] = wanted[:, -1:].argmax(-1)
                print(
                    backend,
                    "%.1e" % error_of(logits, wanted),
                    logits[0, -1].argmax() == wanted[0, -1].argmax(),
                    "%.3f" % (time.time() - t),
                    end="; ",
                )
    print()


def main(name, command):
    tenon.load_plugin(BUILD / "tests/fixtures/core.so")
    path = shlex.split(command)[2]
    inputs = samples.sentences(3, 24) if name.startswith("minilm") else MODELS[name].inputs(1, 0)
    run_once(path, inputs)
    if any(key.startswith("past") for key in inputs):
        decode(path, inputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
