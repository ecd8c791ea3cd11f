"""Profiles, captures, and the Python forms of coverage, compare and bench."""

import numpy as np
import pytest
import tenon

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)


def chain(*ops):
    graph = tenon.GraphBuilder()
    value = graph.input("x", "float32", X.shape)
    for op in ops:
        value = tenon.op(op)(value)
    return graph.build(y=value)


def test_a_profile_has_kernels_and_transfers_by_the_devices_clock(toy):
    model = chain("Relu", "Sin")
    with tenon.backend(toy), tenon.profile() as profile:
        model(X)
        model(X)
    relu = next(entry for entry in profile.entries if entry.op == "Relu")
    assert (relu.node, relu.backend, relu.count, relu.timestamps) == ("#0", "toy", 2, True)
    assert relu.ms >= 4  # the device takes 2 ms for each command
    assert set(profile.by("op")) == {"upload", "Relu", "download", "Sin"}
    assert sum(profile.by("backend").values()) == pytest.approx(sum(profile.by("node").values()))


def test_a_profile_ends_with_its_block_even_after_an_exception():
    with pytest.raises(KeyError), tenon.profile() as first:
        tenon.ops.Exp(X)
        raise KeyError
    with tenon.profile() as second:
        pass
    assert [entry.op for entry in first.entries] == ["Exp"]
    assert not second.entries


def test_a_capture_makes_cases_that_can_be_benched(tmp_path):
    with tenon.capture(tmp_path / "cases"):
        tenon.ops.Exp(X)
        tenon.ops.Exp(X + 1)
    tenon.ops.Sin(X)
    (case,) = tenon.bench(tmp_path / "cases", runs=3)["cases"]
    assert case["name"].startswith("Exp_") and case["runs"] == 3
    with pytest.raises(tenon.InvalidArgumentError), tenon.capture(tmp_path, max_bytes=-1):
        pass


def test_coverage_is_of_the_backend_in_force(toy):
    with tenon.backend(toy):
        report = tenon.coverage([chain("Relu", "Sin"), chain("Sin")], {"x": X})
    assert [(gap["op"], gap["nodes"]) for gap in report["missing"]] == [("Sin", 2)]


def test_compare_survives_the_kernel_that_it_finds(script, files, tmp_path):
    chain("Neg", "Exp").save(tmp_path / "model.onnx")
    code = """
        import sys, numpy as np, tenon
        tenon.load_plugin(sys.argv[1])
        tenon.set_flag("suspect.fault", "crashes")
        with tenon.backend("suspect"):
            inputs = [np.ones((2, 3), np.float32)]
            report = tenon.compare(sys.argv[2], inputs, case_folder=sys.argv[3], timeout=29.5)
        print(*(report["first_wrong"][key] for key in ("op", "plugin", "verdict")))
    """
    printed = script(code, files.suspect, tmp_path / "model.onnx", tmp_path / "found")
    assert printed == "Exp suspect crashed"
    assert (tmp_path / "found/Exp_1/model.onnx").exists()


def test_a_failure_is_an_error_and_python_kernels_are_left_out_by_name(files):
    assert tenon.compare(files.model, [files.sample])["first_wrong"] is None
    with pytest.raises(tenon.Error, match="the input 'image' is missing"):
        tenon.compare(files.model)
    with tenon.register_kernel("Sin", np.sin), pytest.warns(match="take part: Sin"):
        tenon.coverage(files.model)


def test_an_op_is_benched_against_another_backend():
    with tenon.backend("onednn"):
        report = tenon.bench_op("Softmax", X, axis=0, against="reference", runs=6)
    assert (report["op"], report["against"]["backend"]) == ("Softmax", "reference")
    assert not report["difference"]


def test_compare_allows_for_roundings_that_tip_within_a_quantised_block():
    ops, random = tenon.ops, np.random.default_rng(0)
    graph = tenon.GraphBuilder()
    x = random.integers(-128, 128, (4096, 64), np.int8)
    value = ops.DequantizeLinear(graph.input("x", "int8", x.shape), np.float32(0.02), np.int8(3))
    for _ in range(3):
        weights = graph.constant(random.integers(-127, 128, (64, 64), np.int8))
        value = ops.MatMul(value, ops.DequantizeLinear(weights, np.float32(0.0017)))
        value = ops.QuantizeLinear(value, np.float32(0.03), np.int8(4))
        value = ops.DequantizeLinear(value, np.float32(0.03), np.int8(4))
    model = graph.build(y=value)
    with tenon.backend("reference"):
        wanted = np.asarray(model(x))
    with tenon.backend("onednn"):
        assert 0 < np.count_nonzero(np.asarray(model(x)) != wanted) < x.size / 100
        assert tenon.compare(model, [x])["first_wrong"] is None
