"""Sessions that know where their nodes run, and small models to run in them."""

import contextlib
import os
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import tenon.onnxruntime
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD_DIR", ROOT / "build/test"))
HOST, DEVICE = tenon.onnxruntime.get_ep_names()
CPU = "CPUExecutionProvider"
TOY = str(BUILD / "examples/plugins/toy.so")
INFO, ERROR, FATAL = 1, 3, 4

onnxruntime.disable_telemetry_events()
tenon.onnxruntime.register()


def model(text, opset=21, domains=(), **weights):
    """One in ONNX's textual syntax, with these arrays as initialisers."""
    imports = ", ".join([f'"": {opset}', *(f'"{domain}": 1' for domain in domains)])
    parsed = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> main {text}")
    for name, array in weights.items():
        is_proto = isinstance(array, onnx.TensorProto)
        parsed.graph.initializer.append(array if is_proto else numpy_helper.from_array(array))
        parsed.graph.initializer[-1].name = name
    return parsed


def options(**fields):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = FATAL
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    for name, value in fields.items():
        setattr(settings, name, value)
    return settings


class Session(onnxruntime.InferenceSession):
    """It never falls back in silence. `ours` and `theirs` count each side's nodes by op."""

    def __init__(self, source, provider=HOST, settings=None, **given):
        data = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
        super().__init__(data, settings or options(), [(provider, given)], enable_fallback=False)
        self.ours, self.theirs, self.partitions = Counter(), Counter(), 0
        for part in self.get_provider_graph_assignment_info():
            is_ours = part.ep_name in (HOST, DEVICE)
            self.partitions += is_ours
            (self.ours if is_ours else self.theirs).update(n.op_type for n in part.get_nodes())

    def __call__(self, **inputs):
        outputs = self.run(None, inputs)
        return outputs[0] if len(outputs) == 1 else outputs


def noise(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def assert_same(session, source, rtol=1e-4, atol=1e-5, **inputs):
    """As ONNX Runtime's alone."""
    wanted = Session(source, CPU).run(None, inputs)
    for got, want in zip(session.run(None, inputs), wanted, strict=True):
        scale = (
            float(np.abs(want[np.isfinite(want)]).max(initial=1)) if want.dtype.kind == "f" else 0
        )
        np.testing.assert_allclose(got, want, rtol, atol * scale, strict=True)


def fixture(name):
    return str(BUILD / f"tests/fixtures/{name}.so")


def in_new_process(code, *arguments, **variables):
    """Runs code that must end well. Returns what it printed, and what it logged."""
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


@contextlib.contextmanager
def transfers():
    """Lists the shape of each tensor that goes to a device, and of each that comes back."""
    up, down = [], []

    def note(event):
        if event.kind == "transfer":
            (down if event.space == "host" else up).append(event.shape)

    hook = tenon.register_hook(note)
    try:
        yield up, down
    finally:
        hook.remove()
