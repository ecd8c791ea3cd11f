"""Running partitions: memory, shapes, subgraphs, threads and failures."""

import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import tenon
from sessions import CPU, TOY, Session, assert_same, fixture, in_new_process, model, noise, options

W = noise(256, 256, seed=1) / 16
LAYER = model("(float[N, 256] x) => (float[N, 256] y) { a = MatMul(x, w) y = Relu(a) }", w=W)
LOOK = model("(float[4] x) => (int64[8] y) { y = spy.Look(x, w) }", domains=["spy"], w=W)
SPY = fixture("onnxruntime_spy")


def test_inputs_weights_and_outputs_are_onnx_runtimes_own_memory():
    weight = onnxruntime.OrtValue.ortvalue_from_numpy(W)
    settings = options()
    settings.add_initializer("w", weight)
    session, x = Session(LOOK, settings=settings, plugin=SPY), noise(4)
    assert session.ours == {"Look": 1}
    (y,) = session.run_with_ort_values(None, {"x": onnxruntime.OrtValue.ortvalue_from_numpy(x)})
    assert list(y.numpy()[:3]) == [x.ctypes.data, weight.data_ptr(), y.data_ptr()]


def test_one_buffer_may_be_bound_as_input_and_output():
    session, x = Session(LAYER), noise(64, 256)
    assert not session.theirs
    wanted, value = session(x=x), onnxruntime.OrtValue.ortvalue_from_numpy(x)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    np.testing.assert_equal(x, wanted)


@pytest.mark.parametrize("threads", [1, 3])
def test_work_runs_on_the_sessions_own_threads(threads):
    tenon.load_plugin(SPY)
    before = set(os.listdir("/proc/self/task"))
    session = Session(LOOK, settings=options(intra_op_num_threads=threads))
    pool = set(map(int, set(os.listdir("/proc/self/task")) - before))
    assert session.ours == {"Look": 1}
    seen = session(x=noise(4))
    assert seen[3] == threads
    assert set(seen[4 : 4 + threads]) == pool | {threading.get_native_id()}


def test_every_shape_runs_even_an_empty_one():
    session = Session(LAYER)
    assert not session.theirs
    for rows in 5, 0, 1, 300, 5:
        assert_same(session, LAYER, x=noise(rows, 256))


def test_shapes_may_depend_on_data_and_on_sizes_that_onnx_runtime_worked_out():
    source = model(
        """(float[N] x, int64[2] shape) => (int64[1, K] places, float[A, B] y) {
             positive = Relu(x)
             places = NonZero(positive)
             y = Reshape(positive, shape) }"""
    )
    session = Session(source, claim="all")
    assert not session.theirs
    for seed, shape in enumerate([(2, 6), (3, 4), (2, 6)]):
        assert_same(session, source, x=noise(12, seed=seed), shape=np.array(shape))


def test_a_value_may_have_another_rank_than_was_declared():
    source = model("(float[2, 3] x, float gain) => (float[2, 3] y) { y = Mul(x, gain) }")
    session = Session(source)
    assert not session.theirs
    for gain in np.array(2, np.float32), np.float32([3]), np.array(4, np.float32):
        assert_same(session, source, x=noise(2, 3), gain=gain)


def test_an_initialiser_that_is_also_an_input_can_be_overridden():
    source = model("(float[4] x, float[4] b) => (float[4] y) { y = Add(x, b) }", b=noise(4))
    session = Session(source)
    assert not session.theirs
    for given in {}, {"b": noise(4, seed=1)}, {}:
        assert_same(session, source, x=noise(4, seed=2), **given)


@pytest.mark.parametrize("claim", ["best", "all"])
def test_branches_and_loops_run_their_bodies_in_tenon(claim):
    source = model(
        """(float[64, 256] x, bool left, int64 turns) => (float[64, 256] y) {
             y = Loop(turns, , x) <body = turn (int64 i, bool go, float[64, 256] h)
                                            => (bool again, float[64, 256] next) {
               again = Identity(go)
               next = If(left) <
                 then_branch = a () => (float[64, 256] out) { p = MatMul(h, w) out = Tanh(p) },
                 else_branch = b () => (float[64, 256] out) { p = MatMul(h, v) out = Sub(p, x) }>
             }> }""",
        w=W,
        v=noise(256, 256, seed=2) / 16,
    )
    session = Session(source, claim=claim)
    assert session.ours["MatMul"] == 2 and {"Loop", "If"} <= set(session.theirs)
    for left in True, False, True:
        assert_same(session, source, x=noise(64, 256), left=np.array(left), turns=np.array(3))


def test_a_body_works_beside_an_op_that_onnx_runtime_expands_late():
    source = model(
        """(float[64, 256] x, bool c) => (seq(float[64, 256]) ys, float[64, 256] z) {
             xs = SequenceConstruct(x, x)
             ys = SequenceMap(xs) <body = each (float[64, 256] e) => (float[64, 256] r) {
               r = MatMul(e, w) }>
             z = If(c) <then_branch = a () => (float[64, 256] s) { s = MatMul(x, w) },
                        else_branch = b () => (float[64, 256] t) { t = Neg(x) }> }""",
        w=W,
    )
    session, x = Session(source, claim="all"), noise(64, 256)
    assert session.ours["Neg"] == 1 and "Loop" in session.theirs
    ys, z = session(x=x, c=np.array(True))
    np.testing.assert_allclose([*ys, z], [x @ W] * 3, atol=1e-4)


@pytest.mark.parametrize("mode", ["ORT_SEQUENTIAL", "ORT_PARALLEL"])
def test_many_threads_run_many_sessions_at_once(mode):
    settings = options(execution_mode=getattr(onnxruntime.ExecutionMode, mode))
    shared = Session(LAYER, settings=settings)

    def work(seed):
        for session in shared, Session(LAYER), shared:
            assert not session.theirs
            x = noise(1 + seed % 7, 256, seed=seed)
            np.testing.assert_allclose(session(x=x), np.maximum(x @ W, 0), atol=1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(48)))


def test_released_sessions_leave_no_tensor():
    gc.collect()
    before = tenon.counters()
    for _ in range(3):
        session = Session(LAYER)
        assert not session.theirs
        session(x=noise(64, 256))
    assert tenon.counters().tensors > before.tensors
    del session
    gc.collect()
    after = tenon.counters()
    assert (after.tensors, after.attachments) == (before.tensors, before.attachments)


def test_terminate_ends_a_run_inside_a_kernel_and_no_other_run():
    source = model("(int32[1] x) => (int32[1] y) { y = spy.Linger(x) }", domains=["spy"])
    session = Session(source, plugin=SPY)
    assert session.ours == {"Linger": 1}
    marks = [np.zeros(1, np.int32) for _ in range(2)]
    controls = [onnxruntime.RunOptions() for _ in marks]
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(session.run, None, {"x": x}, c)
            for x, c in zip(marks, controls, strict=True)
        ]
        while not all(marks) and not any(run.done() for run in runs):
            time.sleep(0.001)
        for control, run in zip(controls, runs, strict=True):
            assert not run.done()
            control.terminate = True
            assert "cancelled" in str(run.exception())


def test_a_kernels_failure_is_an_error_with_our_message_and_the_session_goes_on():
    source = model(
        "(float[2] x) => (float[2] y) { [check] y = toy.RequireFinite(x) }", domains=["toy"]
    )
    session = Session(source, plugin=TOY, backend="toy")
    assert session.ours == {"RequireFinite": 1}
    with pytest.raises(Exception, match=r"ONNXRuntimeError.*Tenon: .*finite"):
        session(x=np.float32([1, np.inf]))
    np.testing.assert_equal(session(x=np.float32([1, 2])), [1, 2])


def test_a_failure_does_not_make_python_fall_back():
    source = model("(int64[1] i) => (float[1, 256] y) { y = Gather(w, i) }", w=W)
    session = Session(source)
    session.enable_fallback()
    assert session.ours == {"Gather": 1}
    with pytest.raises(Exception, match=r"Tenon: .*999"):
        session(i=np.array([999]))
    assert session.get_providers()[0] != CPU


ENDINGS = {
    "exit": "pass",
    "release, unregister": "del sessions; unregister()",
    "unregister, run, release": "unregister(); check(); del sessions",
    "unregister, exit": "unregister()",
    "register again": "unregister(); register(); sessions += open_both(); check(); unregister()",
    "a value outlives it all": "value = on_device(); del sessions; unregister()",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_releasing_unregistering_and_exiting_are_safe_in_any_order(ending):
    printed, _ = in_new_process(f"""
        from sessions import *
        from tenon.onnxruntime import register, unregister

        source = model("(float[N, 64] x) => (y) {{ y = MatMul(x, w) }}", w=noise(64, 64))
        x = noise(9, 64)

        def on_device():
            binding = sessions[1].io_binding()
            binding.bind_cpu_input("x", x)
            binding.bind_output("y", "gpu")
            sessions[1].run_with_iobinding(binding)
            return binding.get_outputs()[0]

        def open_both():
            return [Session(source), Session(source, DEVICE, plugin=TOY, backend="toy")]

        def check():
            for session in sessions:
                assert not session.theirs
                np.testing.assert_allclose(session(x=x), x @ noise(64, 64), atol=1e-4)

        sessions = open_both()
        check()
        {ENDINGS[ending]}
        print("done")
    """)
    assert printed == "done"
