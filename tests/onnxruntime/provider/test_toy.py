"""The example's device."""

import numpy as np
import onnxruntime
import pytest
from devices import *  # noqa: F403
from devices import STEP, step
from sessions import DEVICE, TOY, Session, assert_same, model, noise


@pytest.fixture
def backend():
    return {"plugin": TOY, "backend": "toy"}


def test_a_part_of_a_buffer_can_be_bound(backend):
    session, x = Session(STEP, DEVICE, **backend), noise(6, 256)
    assert not session.theirs
    value = onnxruntime.OrtValue.ortvalue_from_numpy(x, "gpu")
    binding = session.io_binding()
    binding.bind_input("x", "gpu", 0, np.float32, (2, 256), value.data_ptr() + x[:3].nbytes)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_allclose(binding.copy_outputs_to_cpu()[0], step(x[3:5]), atol=1e-4)
    binding.bind_output("y", "gpu", 0, np.float32, (2, 256), value.data_ptr())
    session.run_with_iobinding(binding)
    np.testing.assert_allclose(value.numpy(), np.vstack([step(x[3:5]), x[2:]]), atol=1e-4)


def test_a_write_to_a_part_of_a_result_keeps_the_rest(backend):
    session, x = Session(STEP, DEVICE, **backend), noise(6, 256)
    assert not session.theirs
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "gpu")
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    again = session.io_binding()
    again.bind_input("x", "gpu", 0, np.float32, (2, 256), value.data_ptr())
    again.bind_output("y", "gpu", 0, np.float32, (2, 256), value.data_ptr() + x[:4].nbytes)
    session.run_with_iobinding(again)
    np.testing.assert_allclose(value.numpy(), np.vstack([step(x[:4]), step(x[:2], 2)]), atol=1e-4)


def test_a_loop_runs_with_device_memory(backend):
    source = model(
        """(float[300, 256] x, int64 turns) => (float[300, 256] y) {
             a = MatMul(x, w)
             y = Loop(turns, , a) <body = turn (int64 i, bool go, float[300, 256] h)
                                            => (bool again, float[300, 256] next) {
               again = Identity(go)
               p = MatMul(h, w)
               next = Mul(p, a) }> }""",
        w=noise(256, 256) / 16,
    )
    session = Session(source, DEVICE, **backend)
    assert session.ours["MatMul"] == 2
    assert_same(session, source, x=noise(300, 256), turns=np.array(3))


def test_a_weight_that_is_copied_into_a_body_for_each_run_is_never_stale(backend):
    """ONNX Runtime keeps `row` on the host, for its own nodes."""
    source = model(
        """(float[300, 256] x, bool c) => (y, z) {
             z = Max(x, row)
             y = If(c) <then_branch = a () => (p) { scaled = Mul(x, row) p = MatMul(scaled, w) },
                        else_branch = b () => (q) { q = Max(x, row) }> }""",
        w=noise(256, 256),
        row=noise(1, 256),
    )
    session, litter = Session(source, DEVICE, **backend), []
    assert session.ours == {"Mul": 1, "MatMul": 1}
    for seed in range(5):
        assert_same(session, source, x=noise(300, 256, seed=seed), c=np.array(True))
        litter += [np.full(256 + more, np.nan, np.float32) for more in range(200)]
