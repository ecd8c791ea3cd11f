"""Tests that any backend with a device passes. Their module gives the fixture `backend`."""

import gc

import numpy as np
import onnxruntime
import pytest
import tenon
from sessions import DEVICE, HOST, Session, assert_same, model, noise, transfers

W = noise(256, 256, seed=1) / 16
STEP = model("(float[N, 256] x) => (float[N, 256] y) { a = MatMul(x, w) y = Relu(a) }", w=W)
# `wide` goes from the first partition to the second, and `thin` through ONNX Runtime.
DETOUR = model(
    """(float[300, 256] x) => (float[300, 256] y) {
         wide = MatMul(x, w)
         thin = MatMul(wide, down)
         chosen, places = TopK<sorted = 0>(thin, count)
         back = MatMul(chosen, up)
         both = Mul(wide, back)
         y = MatMul(both, w) }""",
    w=W,
    down=noise(256, 8),
    up=noise(8, 256),
    count=np.array([8]),
)


def step(x, times=1):
    return x if times == 0 else step(np.maximum(x @ W, 0), times - 1)


@pytest.mark.parametrize("provider", [HOST, DEVICE])
def test_a_value_stays_on_the_device_between_partitions_and_weights_cross_once(backend, provider):
    session, x = Session(DETOUR, provider, **backend), noise(300, 256)
    assert (session.partitions, session.theirs) == (2, {"TopK": 1})
    with transfers() as (up, _):
        assert_same(session, DETOUR, x=x)
    assert up.count(W.shape) == 1
    with transfers() as (up, down):
        assert_same(session, DETOUR, x=noise(300, 256, seed=2))
    assert (up, down) == ([(300, 256), (300, 8)], [(300, 8), (300, 256)])


def test_a_value_stays_on_the_device_between_runs_and_sessions(backend):
    sessions, x = [Session(STEP, DEVICE, **backend) for _ in range(2)], noise(5, 256)
    assert not any(session.theirs for session in sessions)
    for session in sessions:
        session(x=x)
    with transfers() as (up, down):
        value = onnxruntime.OrtValue.ortvalue_from_numpy(x)
        for session in sessions * 2:
            binding = session.io_binding()
            binding.bind_ortvalue_input("x", value)
            binding.bind_output("y", "gpu")
            session.run_with_iobinding(binding)
            (value,) = binding.get_outputs()
        assert (up, down) == ([x.shape], [])
        np.testing.assert_allclose(value.numpy(), step(x, 4), atol=1e-4)


def test_a_buffer_on_the_device_can_be_made_filled_and_used_for_both_ends(backend):
    session, x = Session(STEP, DEVICE, **backend), noise(5, 256)
    assert not session.theirs
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(x.shape, x.dtype, "gpu")
    value.update_inplace(x)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    for _ in range(3):
        session.run_with_iobinding(binding)
    np.testing.assert_allclose(value.numpy(), step(x, 3), atol=1e-4)


@pytest.mark.parametrize("provider", [HOST, DEVICE])
def test_runs_and_sessions_leave_no_tensor(backend, provider):
    gc.collect()
    before = tenon.counters().tensors
    session = Session(DETOUR, provider, **backend)
    assert session.partitions == 2
    session(x=noise(300, 256))
    held = tenon.counters().tensors
    for _ in range(3):
        session(x=noise(300, 256))
    assert tenon.counters().tensors == held
    del session
    gc.collect()
    assert tenon.counters().tensors == before
