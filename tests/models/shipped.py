"""A model as people ship it agrees with ONNX Runtime on real inputs, on onednn and on the core ops.

The arguments are the model's name and the command that get_model.py printed for it.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from compare import BUILD, TOLERANCE, open_peer
from get_model import MODELS, get_model
from zoo import samples

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon

NEW_TOKENS = {"onednn": 12, "core": 3}  # by backend
CAPACITY = 64
HALF_TOLERANCE = 5e-3  # a few roundings to float16
HOST_ONLY = {"RandomNormalLike", "NonZero"}
CHAT = Path(__file__).parents[2] / "examples/python/chat.py"


def distance(a, b):
    return np.sqrt(np.mean((np.asarray(a, np.float64) - b) ** 2))


def judge(label, got, wanted, unquantised=None):
    """Where activations are rounded to 8 bits, one that tips the other way changes all later ones.

    So such a model must stay about as near to its float32 source as the peer does.
    """
    got = np.asarray(got)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (label, got.shape, wanted.shape)
    if unquantised is not None:
        ratio = distance(got, unquantised) / distance(wanted, unquantised)
        assert ratio < 1.5, f"{label}: {ratio:.2f} times as far from float32 as the peer"
        return ratio
    error = np.abs(got - wanted.astype(np.float64)).max(initial=0) / np.abs(wanted).max(
        initial=1e-9
    )
    assert error <= (HALF_TOLERANCE if "fp16" in label else TOLERANCE), f"{label}: {error:.1e}"
    return error


def unquantised_source(name, path):
    match = re.fullmatch("(.*)-(int8|qdq|qoperator|dynamic)", name)
    return match and open_peer(get_model(match[1], path.parent))


def exact_peer(name, path):
    """`accuracy_level` lets a runtime round a product's input to 8 bits. Tenon does not."""
    if name != "smollm2-q4":
        return open_peer(path)
    model = onnx.load(path)
    for node in model.graph.node:
        for attr in node.attribute:
            if attr.name == "accuracy_level":
                attr.i = 0
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        return open_peer(f"{folder}/model.onnx")


def on_backend(backend, work, *arguments):
    with tenon.backend(backend), tenon.profile() as profile:
        result = work(*arguments)
    others = {each.op for each in profile.entries if each.kind == "kernel" and each.fallback}
    assert backend == "onednn" or others <= HOST_ONLY, others
    return result


def run_once(name, path, peer, source, inputs, backends):
    wanted = peer.run(None, inputs)
    exact = source.run(None, inputs) if source else None
    model = tenon.load_model(path)
    for backend in backends:
        label = f"{name} on {backend}"
        got = list(on_backend(backend, model.run, inputs).values())
        if source:
            print(f"{label}: {judge(label, got[0], wanted[0], exact[0]):.2f} of the peer's error")
            for first_layer in zip(got[1:3], wanted[1:3], strict=True):
                judge(label, *first_layer)
        else:
            error = max(judge(label, *pair) for pair in zip(got, wanted, strict=True))
            print(f"{label}: the error is {error:.1e} of the largest value")


def decode_with_peer(peer, inputs, guide=None):
    """The logits of each step. The tokens are the likeliest by those, or by the guide's."""
    feeds = dict(inputs)
    for step in range(NEW_TOKENS["onednn"]):
        names = [output.name.replace("present", "past_key_values") for output in peer.get_outputs()]
        results = dict(zip(names, peer.run(None, feeds), strict=True))
        logits = results.pop("logits")
        yield logits
        feeds |= {name: value for name, value in results.items() if value.size}
        feeds["input_ids"] = (guide[step] if guide else logits)[:, -1:].argmax(-1)
        if "attention_mask" in feeds:
            feeds["attention_mask"] = np.pad(feeds["attention_mask"], ((0, 0), (0, 1)), "edge")
        if "use_cache_branch" in feeds:
            feeds["use_cache_branch"] = np.array([True])
        if "position_ids" in feeds:
            feeds["position_ids"] = feeds["position_ids"][:, -1:] + 1


def decode(name, path, peer, source, inputs, backends):
    """Returns the tokens, which are the peer's too unless the model rounds."""
    steps = list(decode_with_peer(peer, inputs))
    exact = np.concatenate(list(decode_with_peer(source, inputs, steps)), 1) if source else None
    model = tenon.load_model(path, cache_capacity=CAPACITY)
    assert "past_key_values.length" in model.ties, "its cache has no fixed capacity"
    for backend, count in backends.items():
        decoder = model.variables()
        feeds = {port.name: inputs[port.name] for port in decoder.inputs if not port.optional}
        got = []
        for logits in steps[:count]:
            got.append(np.asarray(on_backend(backend, decoder, feeds)))
            feeds["input_ids"] = logits[:, -1:].argmax(-1)
        got, wanted = np.concatenate(got, 1), np.concatenate(steps[:count], 1)
        judge(f"{name} decoding on {backend}", got, wanted, source and exact[:, : got.shape[1]])
        assert source or "fp16" in name or (got.argmax(-1) == wanted.argmax(-1)).all()
    return [int(logits[0, -1].argmax()) for logits in steps]


def chat(path):
    environment = {**os.environ, "PYTHONPATH": os.fspath(BUILD / "python")}
    questions = "What is the capital of France?\nAnd of Italy?\n"
    command = [sys.executable, CHAT, path]
    answers = subprocess.check_output(command, input=questions, env=environment, text=True)
    assert re.search("Paris.*\n.*Rome", answers), answers


def inputs_of(name):
    return samples.sentences(3, 24) if name.startswith("minilm") else MODELS[name].inputs(1, 0)


def is_decoder(inputs):
    return any(key.startswith("past") for key in inputs)


def compare(name, path, backends):
    """Returns a decoder's tokens."""
    inputs = inputs_of(name)
    arguments = name, path, exact_peer(name, path), unquantised_source(name, path), inputs, backends
    run_once(*arguments)
    return decode(*arguments) if is_decoder(inputs) else None


def main(name, command):
    tenon.load_plugin(BUILD / "tests/fixtures/core.so")
    path = Path(shlex.split(command)[2])
    tokens = compare(name, path, NEW_TOKENS)
    if name == "whisper-tiny":
        heard = samples.tokenizer(samples.WHISPER).decode(tokens)
        assert "test of speech" in heard.lower(), heard
    if name == "smollm2":
        chat(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
