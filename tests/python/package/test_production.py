"""Cancelling, finding leaks, and living in someone else's process."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import tenon
from tenon import ops

X = np.ones(250, np.float32)


def long_product():
    """Takes minutes, unless it is stopped."""
    matrix = np.ones((6000, 6000), np.float32)
    with tenon.backend("reference"):
        return ops.MatMul(matrix, matrix)


def test_a_deadline_stops_a_long_call_and_the_next_one_works():
    tensors = tenon.counters().tensors
    with pytest.raises(TimeoutError, match="deadline"), tenon.Cancellation(timeout=0.05):
        long_product()
    assert ops.Add(X, X).numpy()[0] == 2  # a decomposed op would keep its constants
    assert tenon.counters().tensors <= tensors


def test_another_thread_cancels_an_outer_block():
    with tenon.Cancellation() as outer, tenon.Cancellation(timeout=3600):
        threading.Timer(0.05, outer.cancel).start()
        with pytest.raises(tenon.CancelledError, match="cancelled"):
            long_product()


def test_a_cancellation_may_come_first_and_serves_one_block(files):
    model = tenon.load_model(files.model)
    cancellation = tenon.Cancellation()
    cancellation.cancel()
    with pytest.raises(tenon.CancelledError), cancellation:
        model(np.load(files.sample))
    with pytest.raises(tenon.Error, match="one `with` block"), cancellation:
        pass
    assert model(np.load(files.sample)).size > 0


def test_ctrl_c_interrupts_a_long_call():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        long_product()
    assert ops.Neg(X).numpy()[0] == -1


def test_a_handler_that_does_not_raise_runs_and_lets_the_call_go_on():
    cancellation = tenon.Cancellation()
    seen = []

    def handler(*_):
        seen.append(ops.Neg(X).numpy()[0])
        threading.Timer(0.3, cancellation.cancel).start()

    before = signal.signal(signal.SIGUSR1, handler)
    try:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        with pytest.raises(tenon.CancelledError), cancellation:
            long_product()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert seen == [-1]


def test_a_leak_is_charged_to_its_plugin_and_op(script, files):
    code = """
        import sys, numpy as np, tenon
        tenon.load_plugin(sys.argv[1])
        x = np.ones(250, np.float32)
        tenon.ops.leaky.Allocate(x)
        mark = tenon.holdings()
        tenon.ops.leaky.Allocate(x)
        print(*(each for each in tenon.holdings(since=mark) if each.kind != "internal"))
    """
    assert (
        script(code, files.leaky) == "leaky, leaky.Allocate: 2 allocations in run, 10485760 bytes"
    )


def test_a_kernel_that_a_device_would_never_reach_is_refused(toy):
    with tenon.backend(toy), pytest.raises(tenon.UnsupportedError, match="its own Relu"):
        tenon.register_kernel("Relu", abs)


def test_a_kernel_for_what_a_device_lacks_runs(toy):
    with tenon.backend(toy), tenon.register_kernel("Sigmoid", lambda x: x + 7):
        assert ops.Sigmoid(X).numpy()[0] == 8


def test_plugins_are_stopped_at_exit(script, files):
    code = """
        import sys, numpy as np, tenon
        tenon.load_plugin(sys.argv[1])
        model = tenon.load_model(sys.argv[2])
        with tenon.backend("toy"):
            kept = tenon.ops.Relu(np.ones(3, np.float32))
        tenon.load_plugin(sys.argv[3])
    """
    assert script(code, files.toy, files.model, files.farewell) == "stopped"


def test_a_sub_interpreter_is_refused(script):
    code = """
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        attempt = "try: import tenon\\nexcept ImportError as error: print(error, flush=True)"
        for _ in range(2):
            other = interpreters.create()
            interpreters.run_string(other, attempt)
            interpreters.destroy(other)
            import tenon
    """
    lines = script(code).splitlines()
    assert len(lines) == 2
    assert all("interpreter" in line for line in lines)


@pytest.mark.parametrize("openmp_first", [False, True])
@pytest.mark.parametrize("setting", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_openmps_binding_takes_no_core_away(script, setting, openmp_first):
    code = """
        import ctypes, os, sys
        allowed = os.sched_getaffinity(0)
        if sys.argv[1] == "True":
            ctypes.CDLL("libgomp.so.1")
        main = os.sched_getaffinity(0)
        import numpy as np, tenon
        matrix = np.ones((300, 300), np.float32)
        with tenon.backend("onednn", threads=2):
            tenon.ops.MatMul(matrix, matrix)
        masks = [os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")]
        assert masks[0] == main and masks[-1] == allowed
        print(tenon.current_threads())
    """
    assert script(code, str(openmp_first), **setting) == script(code, "False")


def test_python_and_a_library_that_links_another_installation_both_find_their_plugins(
    script, files, tmp_path
):
    lib = tmp_path / "other/lib"
    (lib / "tenon/plugins").mkdir(parents=True)
    (lib / "libtenon.so.1").write_bytes((files.build / "lib/libtenon.so.1").read_bytes())
    (lib / "tenon/plugins/scale.so").write_bytes(files.doubler.read_bytes())
    (lib / "user.so").write_bytes((files.build / "tests/fixtures/python_user.so").read_bytes())
    code = """
        import ctypes, sys
        if sys.argv[2] == "python":
            import tenon
        assert ctypes.CDLL(sys.argv[1]).has_plugin(b"scale")
        import tenon
        print(tenon.current_backend() in tenon.backends(), "onednn" in tenon.backends())
    """
    for first in ("python", "library"):
        assert script(code, lib / "user.so", first) == "True True"


def test_closed_standard_descriptors_stay_closed(tmp_path):
    code = """if True:
        import os, sys
        os.closerange(0, 3)
        import tenon
        watcher = tenon.watch(sys.argv[1])
        os._exit(any(os.path.lexists(f"/proc/self/fd/{number}") for number in range(3)))
    """
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 0
