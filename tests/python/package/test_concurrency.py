"""Threads, tasks, processes and the interpreter's exit."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon
from tenon import ops


def serving_backend():
    square = np.ones((2, 2), np.float32)
    return next(each.backend for each in ops.MatMul.explain(square, square) if each.chosen)


def test_the_backend_is_local_to_a_thread():
    barrier = threading.Barrier(2, timeout=60)

    def use(name):
        with tenon.backend(name):
            barrier.wait()
            served = serving_backend()
            barrier.wait()
        return served

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(use, ["reference", "onednn"])) == ["reference", "onednn"]


def test_the_backend_is_local_to_a_task():
    async def use(name):
        with tenon.backend(name):
            await asyncio.sleep(0)
            return serving_backend()

    async def both():
        return await asyncio.gather(use("reference"), use("onednn"))

    assert asyncio.run(both()) == ["reference", "onednn"]


@pytest.mark.parametrize("work", ["tenon.ops.Relu", "tenon.load_model(sys.argv[1])"])
def test_the_gil_is_released_during_a_call(script, files, work):
    # The call waits inside Tenon for another Python thread, so it would hang with the GIL.
    script(
        f"""
        import blocking, os, sys, threading, numpy as np, tenon
        ready = os.eventfd(0)
        image = tenon.as_tensor(np.load(sys.argv[2])).ready_when(ready)
        work = {work}
        def produce():
            blocking.wait_until_polling(threading.main_thread())
            os.eventfd_write(ready, 1)
        threading.Thread(target=produce).start()
        work(image)
        """,
        files.model,
        files.sample,
    )


@pytest.mark.parametrize("export", ["asarray", "from_dlpack"])
def test_dropping_an_array_does_not_block_the_thread_that_fills_it(script, export):
    script(f"""
        import blocking, os, sys, threading, numpy as np, tenon
        ready = os.eventfd(0)
        shared = tenon.as_tensor(np.ones(3))
        array = np.{export}(shared)
        reader = threading.Thread(target=tenon.ops.Relu, args=[shared.ready_when(ready)])
        reader.start()
        blocking.wait_until_polling(reader)
        # From here on the producer gets the GIL only if dropping the array lets go of it.
        sys.setswitchinterval(1000)
        dropping = threading.Event()
        def produce():
            dropping.wait()
            os.eventfd_write(ready, 1)
        threading.Thread(target=produce).start()
        dropping.set()
        del array
    """)


def test_kernels_come_and_go_while_threads_call_them_and_the_process_forks(script, files):
    script(
        """
        import os, sys, threading, warnings, numpy as np, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        sys.setswitchinterval(1e-4)
        model, sample = tenon.load_model(sys.argv[1]), np.load(sys.argv[2])
        stop = threading.Event()
        def use():
            while not stop.is_set():
                assert np.argmax(model(sample)) == 2
                assert tenon.ops.Relu(np.float32([-1, 1])).tolist() == [0, 1]
        threads = [threading.Thread(target=use) for _ in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(20):
            with (tenon.register_kernel("Relu", lambda x: np.maximum(x, 0)),
                  tenon.register_hook(lambda event: tenon.counters())):
                assert np.argmax(model(sample)) == 2
                if os.fork() == 0:
                    os._exit(int(tenon.ops.Relu(np.float32([3])).item()))
                assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        stop.set()
        """,
        files.model,
        files.sample,
    )


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_compute_after_threaded_work(script, method):
    script(
        """
        import multiprocessing, sys, numpy as np, tenon
        def square(x):
            with tenon.backend("onednn", threads=2):
                return tenon.ops.MatMul(x, x)
        if __name__ == "__main__":
            x = tenon.tensor(np.ones((256, 256)), "float32")
            square(x)
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                assert all((each.numpy() == 256).all() for each in pool.map(square, [x] * 4))
        """,
        method,
    )


def test_a_forked_child_leaves_its_parents_watcher_alone(script, files, tmp_path):
    (tmp_path / "watched").mkdir()
    script(
        """
        import os, queue, shutil, sys, warnings, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        events = queue.Queue()
        tenon.watch(sys.argv[1], events.put)
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
        shutil.copy(sys.argv[2], sys.argv[1])
        assert events.get(timeout=60).outcome == "loaded"
        """,
        tmp_path / "watched",
        files.doubler,
    )


@pytest.mark.parametrize("busy", [False, True])
def test_exit_is_clean_with_everything_alive(script, files, tmp_path, busy):
    output = script(
        f"""
        import atexit, sys, threading, numpy as np
        atexit.register(lambda: print(tenon.ops.Relu(shared).tolist()))  # runs after Tenon's
        import tenon
        tenon.load_plugin(sys.argv[1])
        model, sample = tenon.load_model(sys.argv[2]), np.load(sys.argv[3])
        tenon.watch(sys.argv[4], print)
        tenon.register_hook(lambda event: None)
        tenon.register_kernel("Relu", lambda x: np.maximum(x, 0))
        shared = tenon.from_dlpack(np.float32([-1, 2]))
        cycle = [np.from_dlpack(shared), shared.numpy(), shared.__dlpack__(), model(sample)]
        cycle.append(cycle)
        with tenon.backend("toy"):
            queued = tenon.ops.Add(shared, shared)
        def forever(work, *inputs):
            while True:
                work(*inputs)
        big = np.ones((400, 400), np.float32)
        jobs = [(model, sample), (tenon.ops.Relu, shared), (tenon.ops.MatMul, big, big)]
        for job in jobs if {busy} else []:
            threading.Thread(target=forever, args=job, daemon=True).start()
        model(sample)
        """,
        files.toy,
        files.model,
        files.sample,
        tmp_path,
    )
    assert output == "[0.0, 2.0]"
