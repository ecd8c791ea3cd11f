"""What crosses to another process: models, registrations, plugins and the thread count."""

import copy
import pickle

import numpy as np
import pytest
import tenon
from tenon import ops


def twin_of(model):
    twin = pickle.loads(pickle.dumps(model))
    for name in "inputs", "outputs", "ties", "metadata":
        assert getattr(twin, name) == getattr(model, name)
    assert [(n.op, n.name) for n in twin.describe().nodes] == [
        (n.op, n.name) for n in model.describe().nodes
    ]
    return twin


def test_a_loaded_model_pickles_without_its_file(files, tmp_path):
    path, image = tmp_path / "model.onnx", np.load(files.sample)
    path.write_bytes(files.model.read_bytes())
    models = tenon.load_model(path), tenon.load_model(path.read_bytes())
    path.unlink()
    for model in models:
        expected = model(image).tobytes()
        assert twin_of(model)(image).tobytes() == expected
        assert copy.deepcopy(model)(image).tobytes() == expected


def test_a_built_model_keeps_its_order_of_inputs_its_presets_and_its_ties():
    graph = tenon.GraphBuilder()
    gain = graph.input("gain", "float32", (), preset=2)
    x = graph.input("x", "float32", ("batch", None))
    total = graph.input("total", "float32", (), preset=10)
    y = ops.LeakyRelu(ops.Mul(ops.Clip(x, max=3), gain), alpha=0.5)
    model = graph.build(x=y, sum=ops.Add(total, ops.ReduceSum(y, keepdims=0)))
    model.tie("total", "sum")
    twin = twin_of(model)
    assert twin(3, [[-2, 4]])[0].tolist() == [[-3, 9]]
    state = twin.variables()
    assert state(x=[[1]]).tolist() == [[2]] and state["total"].item() == 12


def test_an_input_that_holds_sizes_still_does():
    graph = tenon.GraphBuilder()
    sizes = graph.input("sizes", "int64", (2,), holds_sizes=True)
    model = graph.build(y=ops.Neg(ops.Expand(np.ones(1), sizes)))
    assert twin_of(model).explain([2, 3]) == model.explain([2, 3])
    assert "[2, 3]" in model.explain([2, 3])[-1].outputs


def test_bodies_pickle_and_a_constant_that_they_share_crosses_once():
    weights = tenon.tensor(np.arange(1 << 14)).freeze()
    graph = tenon.GraphBuilder()
    x, up = graph.input("x", "int64", (2, 3)), graph.input("up", "bool", ())
    chosen = graph.if_(up, lambda: ops.Gather(weights, x), lambda: ops.Gather(weights, ops.Neg(x)))
    doubled = graph.loop(lambda turn, n: (True, ops.Add(n, n)), chosen, limit=2)
    _, sums = graph.scan(
        lambda total, item: (ops.Add(total, item),) * 2,
        np.zeros(2, np.int64),
        over=[doubled],
        axes=[1],
        reverse=[True],
    )
    model = graph.build(sums=sums)
    assert len(pickle.dumps(model)) < 1.1 * weights.nbytes
    for arguments in ([[1, 2, 3], [4, 5, 6]], True), ([[1, 2, 3], [4, 5, 6]], False):
        assert twin_of(model)(*arguments).tolist() == model(*arguments).tolist()


def test_attributes_of_each_type_pickle_and_the_op_may_arrive_later():
    values = {"int": 3, "float": 0.1, "string": "\udcff", "ints": (), "floats": (0.5,)}
    values |= {"strings": ("a", ""), "tensor": np.arange(2)}
    attributes = [tenon.Attribute(kind, kind) for kind in values]
    with tenon.register_op("demo.Late", ["X"], attributes=attributes):
        graph = tenon.GraphBuilder()
        data = pickle.dumps(graph.build(y=ops.demo.Late(graph.input("x"), **values)))
    twin, seen = pickle.loads(data), {}
    with (
        tenon.register_op("demo.Late", ["X"], attributes=attributes),
        tenon.register_kernel("demo.Late", lambda x, **given: seen.update(given) or x),
    ):
        twin(np.ones(1))
    np.testing.assert_equal(seen, values)


def test_a_copy_of_a_registration_removes_nothing():
    with tenon.register_kernel("Neg", np.abs) as registration:
        pickle.loads(pickle.dumps(registration)).remove()
        assert ops.Neg(np.ones(1)).item() == 1


def test_a_plugin_is_loaded_replaced_and_rolled_back_from_bytes(script, files):
    output = script(
        """
        import sys, numpy as np, tenon
        from pathlib import Path
        doubler, tripler = (Path(path).read_bytes() for path in sys.argv[1:])
        def show():
            with tenon.backend("reference"):
                x = np.ones(1, np.float32)
                print(tenon.ops.demo.Scale(x).item())
                tenon.bench_op("demo.Scale", x, runs=1)  # another process, which needs the file
        for _ in range(2):
            tenon.load_plugin(doubler)
        show()
        for change, contents in (tenon.load_plugin, tripler), (tenon.replace_plugin, tripler[:999]):
            try:
                change(contents)
            except tenon.PluginError:
                print("refused")
        tenon.replace_plugin(tripler)
        show()
        tenon.rollback_plugin("scale")
        show()
        """,
        files.doubler,
        files.tripler,
    )
    assert output.split() == ["2.0", "refused", "refused", "3.0", "2.0"]


def test_a_missing_folder_is_an_os_error(files, tmp_path):
    with pytest.raises(tenon.MissingFileError, match="absent"):
        tenon.load_model(files.model).save(tmp_path / "absent/model.onnx")
    with pytest.raises(tenon.MissingFileError, match="absent"):
        tenon.watch(tmp_path / "absent")


def test_bytes_that_are_a_path_still_name_a_file():
    with pytest.raises(tenon.MissingFileError, match="absent"):
        tenon.load_plugin(b"/absent.so")


def test_a_thread_count_that_is_set_for_workers_leaves_their_parent_alone(script):
    output = script(
        """
        import os, tenon
        from concurrent.futures import ThreadPoolExecutor
        def show():
            with ThreadPoolExecutor(1) as thread:
                print(thread.submit(tenon.current_threads).result(), flush=True)
        os.environ["OMP_NUM_THREADS"] = "1"  # as a LocalCluster does
        show()
        if os.fork() == 0:
            show()
            os._exit(0)
        os.wait()
        """,
        OMP_NUM_THREADS="3",
        PYTHONWARNINGS="ignore::DeprecationWarning",
    )
    assert output.split() == ["3", "1"]
